#include "net/refusal.h"

#include "base/text.h"
#include "net/screen.h"

#include <string.h>

enum { LONGEST_QUOTED_PATH = 300, LONGEST_NOTICE = 2000 };

struct host_query request_query(const struct request *request, const char *method)
{
    /* Only bash's bridges name a profile. The app's label would be its own claim. */
    const char *profile = request->caller == ROLE_BASH ? request->label : NULL;
    return (struct host_query){.url.target = "", .method = method, .caller = request->caller, .profile = profile};
}

json_t *request_details(struct role *role, const struct host_query *query)
{
    AUTO_FREE char *path = text_slice(query->url.target, strcspn(query->url.target, "?"));
    size_t length = strlen(path);
    /* The log's filter would not see a secret that is percent-encoded. */
    if (strchr(path, '%') && screen_text(role->filter, path))
        length = url_decode(path, length);
    return json_pack("{s:s, s:i, s:s, s:o, s:s, s:o*}", "host", query->url.host, "port", (int)query->url.port, "method",
                     query->method, "path", json_bytes(path, length), "caller", role_name(query->caller), "profile",
                     query->profile ? json_text(query->profile) : NULL);
}

static void add_filtered(struct role *role, const char *text, struct buffer *into)
{
    filter_replace(role->filter, text, strlen(text), into);
}

struct refusal refusal_describe(struct role *role, const struct refusal *refusal, json_t *details)
{
    AUTO_BUFFER path = {0};
    AUTO_BUFFER message = {0};
    add_filtered(role, member_text(details, "path"), &path);
    buffer_printf(&message, "sharness.net refused %s %s%.*s (rule %s): ", member_text(details, "method"),
                  member_text(details, "host"), LONGEST_QUOTED_PATH, buffer_text(&path), refusal->rule);
    add_filtered(role, refusal->error.text, &message);
    json_object_set_new(details, "status", json_integer(refusal->status));
    AUTO_FREE char *reason = text_printable(message.data, message.length);
    struct refusal told = refusal_of(refusal->status, refusal->rule, "%s", reason);
    if (screen_text(role->filter, refusal->remedy))
        json_object_del(details, "offer");
    if (!*refusal->remedy || screen_text(role->filter, refusal->remedy))
        return told;
    memcpy(told.remedy, refusal->remedy, sizeof told.remedy);
    AUTO_FREE char *remedy = text_printable(told.remedy, strlen(told.remedy));
    const char *way = role->has_panel && json_object_get(details, "offer")
                          ? "use the SHarness panel, or run this for later sessions"
                          : "run this outside the session and start again";
    AUTO_FREE char *whole = text_format("%s. To allow it, the person can %s: %s", reason, way, remedy);
    /* A command that was cut short could allow more than was asked. */
    if (strlen(whole) < sizeof told.error.text)
        error_set(&told.error, "%s", whole);
    return told;
}

void refusal_reply(struct request *request, int status, const char *rule, const char *message)
{
    /* git shows only a plain-text body, and npm only this header. */
    const char *agent = headers_get(&request->message.headers, "user-agent");
    if (agent && text_starts(agent, "git/"))
        return reply_bytes(request, status, "text/plain; charset=utf-8", message, strlen(message));
    if (agent && text_starts(agent, "npm/") && strlen(message) <= LONGEST_NOTICE)
        headers_add(&request->reply_headers, "npm-notice", message);
    reply_error(request, status, rule, "%s", message);
}

void refusal_send(struct role *role, struct request *request, struct refusal refusal, json_t *details)
{
    struct refusal told = refusal_describe(role, &refusal, details);
    audit_refuse("request", &told, details);
    refusal_reply(request, told.status, told.rule, told.error.text);
}

json_t *request_details_unparsed(struct role *role, struct host_query query, const char *text)
{
    struct url_parts parts = url_split(text);
    query.url = (struct url){.target = ""};
    json_t *details = request_details(role, &query);
    json_object_set_new(details, "host", json_bytes(parts.host.text, (size_t)(parts.target - parts.host.text)));
    return details;
}

void refusal_send_url(struct role *role, struct request *request, const char *method, const char *text,
                      const char *problem)
{
    refusal_send(role, request, refusal_of(403, "net.url", "%s", problem),
                 request_details_unparsed(role, request_query(request, method), text));
}
