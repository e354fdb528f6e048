/*
 * A manifest's detached signatures, which `manifest sign` writes to <manifest>.sig:
 *   {"sharness_signatures": 1, "signatures": {"<signer's fingerprint>": {"manifest": hash, "sig": base64}}}
 * What is signed is "sharness manifest 1 <hash>\n".
 */
#pragma once

#include "sealed/keyset.h"

/* Whether the identity in `root_key_path`, a k1 line, has signed this manifest's hash. `path` is the manifest's. */
MUST_CHECK bool signature_check(const struct manifest *manifest, const char *path, const char *root_key_path,
                                struct error *error);
/* Adds or replaces the signer's entry, and keeps everyone else's. */
MUST_CHECK bool signature_add(const struct manifest *manifest, const char *path, const struct keyset *signer,
                              struct error *error);
