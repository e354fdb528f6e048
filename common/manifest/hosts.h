/* The verdict of net's host rows on one request. It is pure: nothing is looked up. */
#pragma once

#include "manifest/manifest.h"
#include "manifest/url.h"

struct host_query {
    struct url url; /* its target is the path and the query, as they would be sent */
    const char *method;
    enum role_id caller; /* ROLE_APP or ROLE_BASH */
    const char *profile; /* of a command, or NULL */
};

/* A zeroed verdict denies. */
struct host_verdict {
    const json_t *row; /* the row that allows it: the first that has `inject`, else the first. NULL if refused. */
    size_t index;      /* of that row, or of the one that came nearest */
    /* What any of the allowing rows grants. */
    const char *address;
    bool may_be_private, passes_secrets;
    /* A refusal. */
    const char *rule;
    char *reason;
    char *remedy; /* a shell-quoted command, or NULL */
};

/* `section` is net's part of a validated manifest, or NULL. The verdict borrows from it. */
void hosts_decide(const json_t *section, const struct host_query *query, struct host_verdict *verdict);
void host_verdict_free(struct host_verdict *verdict);
/* Whether some row names this scheme, host and port, whatever else it asks for. */
bool hosts_name_origin(const json_t *section, const struct url *url);
unsigned host_row_port(const json_t *row);
/* The `manifest allow` command for a query, narrowed as `row` (optional) is, and ending in `flag` (optional). */
char *hosts_remedy(const struct host_query *query, const json_t *row, const char *flag);

#define AUTO_VERDICT CLEANUP(host_verdict_free) struct host_verdict
