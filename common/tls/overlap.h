/*
 * After a renewal a role goes on showing its former certificate for a time, since a peer that has not reloaded knows
 * only the former CA. Renewed peers trust that CA through a link: a short-lived certificate for it from the new one.
 * Each overlap follows the key in <role>.key, oldest first, as a heading and three PEM blocks:
 *   sharness overlap 1 until <Unix time>, the former certificate, its key, the link
 */
#pragma once

#include "tls/certificate.h"

#define OVERLAP_HEADING "sharness overlap "
#define OVERLAP_VERSION "1 until "

enum { LIMIT_OVERLAPS = 16 };

struct overlaps {
    struct overlap {
        time_t until; /* it is shown before then; the link ends a little later, for clocks that differ */
        struct credential former, link;
    } items[LIMIT_OVERLAPS];
    size_t count;
};

/* `overlaps` starts zeroed, and is for overlaps_free after a failure too. */
MUST_CHECK bool overlaps_parse(const char *key_file, struct overlaps *overlaps, struct error *error);
/* The one whose certificate is to be shown now, or NULL for the role's own. */
const struct overlap *overlaps_shown(const struct overlaps *overlaps);
/* Adds the links. */
MUST_CHECK bool overlaps_trust(const struct overlaps *overlaps, X509_STORE *store);
void overlaps_free(struct overlaps *overlaps);

#define AUTO_OVERLAPS CLEANUP(overlaps_free) struct overlaps
