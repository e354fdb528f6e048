/* The narrowest rule set that would allow a request. It is pure. */
#pragma once

#include "manifest/hosts.h"

struct offer {
    json_t *rules;
    char *preset;                   /* the one that they come from, or NULL */
    const struct manifest *amended; /* the manifest with them */
};

/* False if no row can name the request. `offer` starts zeroed, and is for offer_free either way. */
bool offer_make(const struct manifest *manifest, const struct host_query *query, struct offer *offer);
/* One row for this request alone: to read the host, or for any other method, this path. NULL if there is none. */
json_t *offer_row(const struct host_query *query, const struct host_row *nearest);
void offer_free(struct offer *offer);
