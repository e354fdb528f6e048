/* A manifest in plain words. A unit test holds it to every key of the format. */
#pragma once

#include "manifest/manifest.h"

#include <stdio.h>

/*
 * A new array of {"role", "title", "rows": [{"label", "items": [text]}]}. With `brief`, the usual system files are
 * counted, a profile's row that equals the default profile's says so, and the daemons' empty policies are left out.
 */
json_t *describe_manifest(const struct manifest *manifest, bool brief);
/* Wrapped, and safe for a terminal. */
void describe_print(const struct manifest *manifest, bool brief, FILE *output);
