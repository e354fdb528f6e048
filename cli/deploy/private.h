/*
 * OUT/private, which only its owner can enter:
 *   identity/   what `pki init` writes; issued here if it is missing, is for another manifest or expires soon
 *   ROLE/       one identity's share of it, readable by any uid, since each is mounted for a different one
 *   trust/      net's interception certificate, for the app
 *   secrets/    empty: the person puts the secrets for kms there
 *   manifest.json   in its canonical form
 *   audit.key, audit.pub   for a Job, which needs none of the others
 */
#pragma once

#include "manifest/manifest.h"

/* How every file that `deploy` may replace begins. */
#define DEPLOY_MARK "# Written by `sharness-ai deploy`"

/* Fails if `path` exists and the file `marked` (often the same) lacks the mark: then it is the person's own. */
MUST_CHECK bool deploy_may_replace(const char *path, const char *marked, struct error *error);
/* Makes the folder alone. */
MUST_CHECK bool private_make(const char *out, struct error *error);
/* Fills `files` for each identity of the manifest. The caller wipes them, after a failure too. */
MUST_CHECK bool private_prepare(const struct manifest *manifest, const char *out, json_t *files[ROLE_COUNT],
                                struct error *error);
/* Writes the folders that units and containers mount. */
MUST_CHECK bool private_share(const struct manifest *manifest, const char *out, json_t *const files[ROLE_COUNT],
                              struct error *error);
