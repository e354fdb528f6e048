/* The manifest hashes that the person has recorded with `manifest trust`, in the config folder. */
#pragma once

#include "policy/manifest.h"

/* If not, the error says how to review and trust the manifest at `path`. */
MUST_CHECK bool trust_check(const struct manifest *manifest, const char *path, struct error *error);
