/* A manifest's detached signature, as `manifest sign` writes it beside the manifest. */
#pragma once

#include "policy/manifest.h"

/* Whether the identity in `root_key_path`, a k1 line, has signed this manifest's hash. */
MUST_CHECK bool signature_check(const struct manifest *manifest, const char *path, const char *root_key_path,
                                struct error *error);
