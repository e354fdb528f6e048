#include "base/text.h"
#include "cli/why/why.h"
#include "manifest/hosts.h"

#include <ctype.h>
#include <string.h>

static char *asked_url(const struct question *question)
{
    if (strstr(question->host, "://"))
        return text_format("%s%s", question->host, question->path ? question->path : "");
    const char *path = question->path ? question->path : "";
    return text_format("%s://%s%s%s%s%s", question->scheme ? question->scheme : "https", question->host,
                       question->port ? ":" : "", question->port ? question->port : "",
                       *path && *path != '/' ? "/" : "", path);
}

/* What stops a request before net sees it. */
static json_t *check_way(const struct question *question, const char *subject)
{
    const json_t *profiles = json_object_get(manifest_section(question->manifest, ROLE_BASH), "profiles");
    if (!manifest_allows(question->manifest, question->caller, ROLE_NET))
        return answer_new(false, text_copy(subject), "edges",
                          text_format("there is no edge from %s to net", role_name(question->caller)), NULL);
    if (question->caller == ROLE_BASH && !member_flag(json_object_get(profiles, question->profile), "net"))
        return answer_new(false, text_copy(subject), "bash.profiles.net",
                          text_format("the profile %s has no network", question->profile), NULL);
    return NULL;
}

static char *explain_allowed(const struct host_verdict *verdict)
{
    const json_t *inject = json_object_get(verdict->row, "inject");
    return text_format("net.hosts[%zu] (%s) allows it%s%s%s", verdict->index, member_text(verdict->row, "host"),
                       inject ? " and adds a credential" : "", verdict->address ? ", at " : "",
                       verdict->address          ? verdict->address
                       : verdict->may_be_private ? ", at any address"
                                                 : ", if the name has a public address");
}

json_t *why_host(const struct question *question, struct error *error)
{
    if (strstr(question->host, "://") && (question->port || question->scheme))
        return error_set(error, "a URL carries its own port and scheme"), NULL;
    AUTO_FREE char *url = asked_url(question);
    AUTO_FREE char *method = text_copy(question->method ? question->method : "GET");
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    url[strcspn(url, "#")] = '\0';
    AUTO_FREE char *subject =
        text_format("%s %s, from %s%s", method, url, question->profile ? "a command in the profile " : "the agent",
                    question->profile ? question->profile : "");
    json_t *stopped = check_way(question, subject);
    if (stopped)
        return stopped;
    struct host_query query = {.method = method, .caller = question->caller, .profile = question->profile};
    const char *unreadable = url_parse(url, &query.url);
    AUTO_FREE char *target =
        unreadable ? NULL : text_format("%s%s", *query.url.target == '/' ? "" : "/", query.url.target);
    if (unreadable || (unreadable = url_check_target(target)))
        return answer_new(false, TAKE(subject), "net.hosts", text_copy(unreadable), NULL);
    query.url.target = target;
    AUTO_VERDICT verdict = {0};
    hosts_decide(manifest_section(question->manifest, ROLE_NET), &query, &verdict);
    return verdict.row ? answer_new(true, TAKE(subject), "net.hosts", explain_allowed(&verdict), NULL)
                       : answer_new(false, TAKE(subject), verdict.rule, TAKE(verdict.reason), TAKE(verdict.remedy));
}
