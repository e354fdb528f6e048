/*
 * Host names, URLs and URL paths, read strictly. Each parser returns why it refuses its input, or NULL.
 *
 * A path is sent exactly as it came. It matches no `paths` glob if it holds a "." or ".." segment in any spelling, an
 * escaped control character, a stray '%', invalid UTF-8, or a Unicode look-alike of a dot or separator.
 */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

enum { HOST_SIZE = 256, PORT_SSH = 22, PORT_HTTP = 80, PORT_HTTPS = 443, LIMIT_URL_DECODINGS = 4 };

struct url {
    bool is_https;
    char host[HOST_SIZE]; /* from url_parse: lower case, with no final dot, and never an IP address */
    unsigned port;
    const char *target; /* what follows the authority; it points into the parsed text */
    bool is_tcp;        /* for a tcp row; url_parse never sets it */
};

/* A stretch of a longer text. An absent one has no text. */
struct span {
    const char *text;
    size_t length;
};

/* Where the parts of [SCHEME://][USER@]HOST[:PORT][TARGET] lie. An IPv6 host keeps its brackets. */
struct url_parts {
    struct span scheme, host, port;
    bool has_user;
    const char *target;
};

/* The one place that takes a URL apart. It judges nothing; the functions below do. */
struct url_parts url_split(const char *text);
/* Begins a URL with the scheme, its usual port, and the target. */
MUST_CHECK const char *url_read_scheme(const struct url_parts *parts, struct url *url);
/* Without a port, url->port is left as it was. */
MUST_CHECK const char *url_read_port(const struct url_parts *parts, struct url *url);

/* The refusal of an IP address in any spelling, to compare by address. */
extern const char url_is_address[];

MUST_CHECK const char *url_parse_host(const char *text, size_t length, char host[HOST_SIZE]);
/* HOST or HOST:PORT. Without a port, url->port is left as it was. */
MUST_CHECK const char *url_parse_authority(const char *text, size_t length, struct url *url);
/* An absolute http or https URL. The target may be empty or start with '?' or '#'. */
MUST_CHECK const char *url_parse(const char *text, struct url *url);
/* Why a path and query cannot be sent in a request line, or NULL. */
const char *url_check_target(const char *target);
/* scheme://host, with the port unless it is the usual one. The caller frees it. */
char *url_origin(const struct url *url);
/* Whether a Location header may lead away from `host`. */
bool url_leaves_host(const char *location, const char *host);

/* Undoes percent escapes in place, up to LIMIT_URL_DECODINGS layers deep, and returns the new length. */
size_t url_decode(char *text, size_t length);

/* Servers disagree about what a path means. These are the two extremes; a rule must allow both. */
struct path_readings {
    char *literal; /* an escaped separator is no separator */
    char *loose;   /* every escape undone, '\' as '/', no ";parameter", no empty segment */
};

/* Refuses a path that some server would resolve upwards or cut short. Free the readings either way. */
MUST_CHECK const char *path_readings_make(const char *path, struct path_readings *readings);
void path_readings_free(struct path_readings *readings);

#define AUTO_READINGS CLEANUP(path_readings_free) struct path_readings
