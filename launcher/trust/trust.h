/* The manifest hashes that the person has recorded with `manifest trust`, in the config folder. */
#pragma once

#include "manifest/manifest.h"

/* If not, the error says how to review and trust the manifest at `path`. */
MUST_CHECK bool trust_check(const struct manifest *manifest, const char *path, struct error *error);
/* Records the manifest in place of the one trusted for `path` before, so that an older one cannot be put back. */
MUST_CHECK bool trust_record(const struct manifest *manifest, const char *path, struct error *error);
/* Removes the record for `path`, and every record of `hash` (optional). Fails if there was none. */
MUST_CHECK bool trust_forget(const char *path, const char *hash, struct error *error);
/* The manifest last trusted for `path`, as a new reference; or NULL. */
json_t *trust_previous(const char *path);
/* A new array of {"path", "hash", "time"}. */
json_t *trust_list(void);
