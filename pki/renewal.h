/* Issues the identity that follows a folder's present one, with the overlaps of tls/overlap.h. */
#pragma once

#include "tls/identity.h"

struct pki_terms {
    long seconds, overlap_seconds;
};

/*
 * As identity_issue. If every role would start with `present`, the session stays the same and the roles accept both
 * until *overlap_end. Otherwise, or with no overlap in the terms, that is 0.
 */
json_t *pki_issue(const struct manifest *manifest, const json_t *present, struct pki_terms terms, time_t *overlap_end,
                  struct error *error);
