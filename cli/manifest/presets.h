/* Ready-made host rows, from manifests/presets.json. */
#pragma once

#include "json/document.h"

/* Adds the rows that the manifest lacks. Each of `names` may hold several, between commas. */
MUST_CHECK bool presets_add(json_t *manifest, const struct list *names, struct error *error);
