/* Manifests for unit tests and fuzzers. */
#pragma once

#include "manifest/manifest.h"

/*
 * A manifest with every role, the profiles develop and admin, and the secret "token". `additions` is a JSON object,
 * written with ' for ", that is merged into it. It aborts if the result is refused.
 */
PRINTF_LIKE(1) const struct manifest *manifest_with(const char *additions, ...);
