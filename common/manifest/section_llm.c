#include "base/path.h"
#include "base/text.h"
#include "manifest/models.h"
#include "manifest/sections.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
enum { LONGEST_HOST = 255, HTTP_PORT = 80, HTTPS_PORT = 443, LOOPBACK_NETWORK = 127 };

static bool is_loopback(const char *host)
{
    unsigned char address[4];
    return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, address) == 1 && address[0] == LOOPBACK_NETWORK);
}

static size_t host_length(const char *text)
{
    if (*text != '[')
        return strspn(text, HOST_CHARACTERS);
    size_t length = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
    return text[length] == ']' ? length + 1 : 0;
}

const char *llm_parse_upstream(const char *text, struct provider_url *url)
{
    bool is_https = text_starts(text, "https://");
    if (!is_https && !text_starts(text, "http://"))
        return "must start with https://";
    const char *rest = strstr(text, "//") + 2, *path = rest + strcspn(rest, "/");
    AUTO_FREE char *host = text_slice(rest, host_length(rest));
    rest += strlen(host);
    AUTO_FREE char *port_text = text_slice(rest, (size_t)(path - rest));
    uint64_t port = is_https ? HTTPS_PORT : HTTP_PORT;
    if (!*host || strlen(host) > LONGEST_HOST ||
        (*port_text && (*port_text != ':' || !text_to_number(port_text + 1, UINT16_MAX, &port) || !port)))
        return "must have a host and at most a port and a path, with no user or password";
    if (!is_https && !is_loopback(host))
        return "may use http only for a loopback address, since the key would travel in the clear";
    size_t length = strlen(path);
    if (strspn(path, HOST_CHARACTERS "/~%:@+=,") != length || length >= sizeof url->prefix)
        return "must have a plain path of under 512 characters, with no query or fragment";
    while (length && path[length - 1] == '/')
        length--;
    snprintf(url->origin, sizeof url->origin, "%s://%s:%u", is_https ? "https" : "http", host, (unsigned)port);
    snprintf(url->prefix, sizeof url->prefix, "%.*s", (int)length, path);
    url->port = (unsigned)port;
    return NULL;
}

bool llm_allows_model(const json_t *section, const char *model)
{
    return member_matches(section, "models", glob_name, model);
}

bool llm_allows_server_tool(const json_t *section, const char *type)
{
    return member_matches(section, "server_tools", glob_name, type);
}

/* A glob is only as good as the URL is plain: in https://evil.test?.example.com/ the host is not what it seems. */
static bool url_matches(const char *pattern, const char *url)
{
    const char *host = strstr(url, "://");
    if (text_equal(pattern, "*"))
        return true;
    if (!host || strspn(host + 3, HOST_CHARACTERS ":") != strcspn(host + 3, "/"))
        return false;
    AUTO_FREE char *place = text_slice(url, strcspn(url, "?#"));
    return !strstr(place, "/..") && !strchr(place, '\\') && !strcasestr(place, "%2e") && glob_path(pattern, place);
}

bool llm_allows_url(const json_t *section, const char *key, const char *url)
{
    return member_matches(section, key, url_matches, url);
}

static bool pin_allows(const json_t *tools, const char *row, const char *hash)
{
    const char *pin = member_text(tools, row);
    return text_equal(pin, "*") || text_equal(pin, hash) || member_has(tools, row, hash);
}

enum tool_verdict llm_judge_tool(const json_t *section, const char *name, const char *hash)
{
    json_t *tools = json_object_get(section, "tools");
    if (json_object_get(tools, name))
        return pin_allows(tools, name, hash) ? TOOL_ALLOWED : TOOL_CHANGED;
    enum tool_verdict verdict = TOOL_UNLISTED;
    for (void *row = json_object_iter(tools); row && verdict != TOOL_ALLOWED; row = json_object_iter_next(tools, row))
        if (glob_name(json_object_iter_key(row), name))
            verdict = pin_allows(tools, json_object_iter_key(row), hash) ? TOOL_ALLOWED : TOOL_CHANGED;
    return verdict;
}

static void check_upstream(struct inspection *inspection, const json_t *value)
{
    struct provider_url url;
    const char *problem = llm_parse_upstream(json_string_value(value), &url);
    if (problem)
        inspection_problem(inspection, "%s", problem);
}

static void check_pin(struct inspection *inspection, const json_t *value)
{
    static const struct shape hashes = {.type = SHAPE_LIST, .element = &shape_hash};
    const char *text = json_string_value(value);
    if (json_is_array(value))
        inspection_visit(inspection, &hashes, value);
    else if (!text || strlen(text) != json_string_length(value) ||
             (!text_equal(text, "*") && !hash_is_wellformed(text)))
        inspection_problem(inspection, "must be \"*\", a sha256: hash, or a list of hashes");
}

static void check_url_glob(struct inspection *inspection, const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text_equal(text, "*") && !text_starts(text, "https://") && !text_starts(text, "http://"))
        inspection_problem(inspection, "must be \"*\" or a URL, which may hold * and **");
}

static const struct field llm_fields[] = {
    DAEMON_FIELDS,
    {"upstream", SHAPE(.type = SHAPE_TEXT, .check = check_upstream)},
    {"ca_file", &shape_path},
    {"secret", &shape_name},
    {"auth", ONE_OF("x-api-key", "bearer")},
    {"models", &shape_texts},
    {"tools", MAP_OF(&shape_text, SHAPE(.type = SHAPE_ANY, .check = check_pin))},
    {"server_tools", &shape_texts},
    {"mcp_servers", LIST_OF(SHAPE(.type = SHAPE_TEXT, .check = check_url_glob))},
    {"url_sources", LIST_OF(SHAPE(.type = SHAPE_TEXT, .check = check_url_glob))},
    {"max_tokens", &shape_count},
    {"token_budget", &shape_count},
    {0},
};
const struct shape shape_llm = {.type = SHAPE_OBJECT, .fields = llm_fields};
