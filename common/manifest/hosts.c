#include "manifest/hosts.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

/* The checks of a row, in order. A refusal is explained by the row that passed the most. */
enum check { CHECK_HOST, CHECK_PORT, CHECK_SCHEME, CHECK_METHOD, CHECK_PATH, CHECK_CALLER, CHECK_PROFILE, CHECK_NONE };

static const char *const rules[] = {"net.hosts",       "net.hosts.port",    "net.hosts.scheme",  "net.hosts.methods",
                                    "net.hosts.paths", "net.hosts.callers", "net.hosts.profiles"};

static bool row_is_https(const json_t *row)
{
    return !text_equal(member_text(row, "scheme"), "http");
}

unsigned host_row_port(const json_t *row)
{
    return (unsigned)member_integer(row, "port", row_is_https(row) ? PORT_HTTPS : PORT_HTTP);
}

static bool host_matches(const char *pattern, const char *host)
{
    bool is_wild = text_starts(pattern, "*.");
    pattern += is_wild ? 2 : 0;
    size_t wanted = strlen(pattern) - text_ends(pattern, "."), length = strlen(host);
    if (is_wild ? length < wanted + 2 || host[length - wanted - 1] != '.' : length != wanted)
        return false;
    return strncasecmp(host + length - wanted, pattern, wanted) == 0;
}

static enum check check_origin(const json_t *row, const struct url *url)
{
    return !host_matches(member_text(row, "host"), url->host) ? CHECK_HOST
           : host_row_port(row) != url->port                  ? CHECK_PORT
           : row_is_https(row) != url->is_https               ? CHECK_SCHEME
                                                              : CHECK_NONE;
}

static char *path_of(const struct host_query *query)
{
    return text_slice(query->url.target, strcspn(query->url.target, "?"));
}

static bool paths_allow(const json_t *patterns, const struct host_query *query)
{
    AUTO_FREE char *path = path_of(query);
    AUTO_READINGS asked = {0};
    if (path_readings_make(path, &asked))
        return false;
    bool literally = false, loosely = false;
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        AUTO_READINGS pattern = {0};
        if (path_readings_make(json_string_value(json_array_get(patterns, i)), &pattern))
            continue;
        literally |= glob_path(pattern.literal, asked.literal);
        loosely |= glob_path(pattern.loose, asked.loose);
    }
    return literally && loosely;
}

static bool list_allows(const json_t *row, const char *key, const char *value)
{
    return !json_object_get(row, key) || (value && member_has(row, key, value));
}

static enum check first_failure(const json_t *row, const struct host_query *query)
{
    enum check failure = check_origin(row, &query->url);
    const json_t *paths = json_object_get(row, "paths");
    return failure != CHECK_NONE                                                               ? failure
           : !list_allows(row, "methods", query->method)                                       ? CHECK_METHOD
           : paths && !paths_allow(paths, query)                                               ? CHECK_PATH
           : !list_allows(row, "callers", role_name(query->caller))                            ? CHECK_CALLER
           : !list_allows(row, "profiles", query->caller == ROLE_BASH ? query->profile : NULL) ? CHECK_PROFILE
                                                                                               : CHECK_NONE;
}

static void add_word(struct buffer *command, const char *flag, const char *value)
{
    AUTO_FREE char *word = text_shell_word(value);
    buffer_printf(command, " %s %s", flag, word);
}

char *hosts_remedy(const struct host_query *query, const json_t *row, const char *flag)
{
    const struct url *url = &query->url;
    AUTO_BUFFER command = {0};
    buffer_append_text(&command, "sharness-ai manifest allow");
    add_word(&command, "--host", url->host);
    if (url->port != (url->is_https ? PORT_HTTPS : PORT_HTTP))
        buffer_printf(&command, " --port %u", url->port);
    if (!url->is_https)
        buffer_append_text(&command, " --scheme http");
    bool only_reads = text_equal(query->method, "GET") || text_equal(query->method, "HEAD");
    if (!only_reads || json_object_get(row, "methods"))
        add_word(&command, "--method", query->method);
    if (json_object_get(row, "paths")) {
        AUTO_FREE char *path = path_of(query);
        /* The person would be pasting a glob of the caller's choice, or one that a manifest refuses. */
        if (strpbrk(path, "*;\\") || strcasestr(path, "%2a"))
            return NULL;
        add_word(&command, "--path", path);
    }
    if (flag)
        buffer_printf(&command, " %s", flag);
    return buffer_take(&command);
}

static char *describe_list(const json_t *row, const char *key)
{
    AUTO_LIST values = {0};
    member_list(row, key, &values);
    return values.count ? list_join(&values, ", ") : text_copy("none");
}

static char *explain(enum check failure, const json_t *row, const struct host_query *query)
{
    const struct url *url = &query->url;
    if (failure == CHECK_HOST)
        return text_format("no row of net.hosts names %s", url->host);
    if (failure == CHECK_PORT || failure == CHECK_SCHEME)
        return text_format("net.hosts allows %s on port %u with %s, not on port %u with %s", url->host,
                           host_row_port(row), row_is_https(row) ? "https" : "http", url->port,
                           url->is_https ? "https" : "http");
    const char *key = strrchr(rules[failure], '.') + 1;
    AUTO_FREE char *listed = describe_list(row, key);
    return text_format("the row for %s allows only these %s: %s%s", url->host, key, listed,
                       failure == CHECK_PROFILE ? " (run the command with sharness-bash --profile NAME)" : "");
}

static void refuse(enum check failure, const json_t *row, const struct host_query *query, struct host_verdict *verdict)
{
    AUTO_FREE char *path = path_of(query);
    AUTO_READINGS readings = {0};
    const char *unclear = path_readings_make(path, &readings);
    verdict->rule = rules[failure];
    if (failure == CHECK_PATH && unclear)
        verdict->reason = text_format("the row for %s has a `paths` rule, and servers disagree on what this path "
                                      "means: %s",
                                      query->url.host, unclear);
    else
        verdict->reason = explain(failure, row, query);
    if (failure < CHECK_CALLER && !(failure >= CHECK_METHOD && unclear))
        verdict->remedy = hosts_remedy(query, failure >= CHECK_METHOD ? row : NULL, NULL);
}

static void allow(const json_t *row, size_t index, struct host_verdict *verdict)
{
    const char *address = member_text(row, "address");
    if (!verdict->row || (json_object_get(row, "inject") && !json_object_get(verdict->row, "inject"))) {
        verdict->row = row;
        verdict->index = index;
    }
    if (address && (!verdict->address || verdict->row == row))
        verdict->address = address;
    verdict->may_be_private |= member_flag(row, "private");
    verdict->passes_secrets |= member_flag(row, "pass_secrets");
}

void hosts_decide(const json_t *section, const struct host_query *query, struct host_verdict *verdict)
{
    *verdict = (struct host_verdict){0};
    const json_t *rows = json_object_get(section, "hosts");
    enum check furthest = CHECK_HOST;
    size_t nearest = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        enum check failure = first_failure(json_array_get(rows, i), query);
        if (failure == CHECK_NONE) {
            allow(json_array_get(rows, i), i, verdict);
        } else if (failure > furthest) {
            furthest = failure;
            nearest = i;
        }
    }
    if (verdict->row)
        return;
    verdict->index = nearest;
    refuse(furthest, json_array_get(rows, nearest), query, verdict);
}

void host_verdict_free(struct host_verdict *verdict)
{
    free(verdict->reason);
    free(verdict->remedy);
    *verdict = (struct host_verdict){0};
}

bool hosts_name_origin(const json_t *section, const struct url *url)
{
    const json_t *rows = json_object_get(section, "hosts");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (check_origin(json_array_get(rows, i), url) == CHECK_NONE)
            return true;
    return false;
}
