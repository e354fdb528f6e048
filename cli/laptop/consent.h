#pragma once

#include "manifest/manifest.h"

/*
 * True if the person trusts this manifest. If they have not yet, it shows the rules, or what changed in them, asks on
 * the terminal, and records a yes. Without a terminal it fails, and says how to give the hash.
 */
MUST_CHECK bool consent_obtain(const struct manifest *manifest, const char *path, const char *workspace,
                               struct error *error);
