/* What differs between two manifests, rule by rule. */
#pragma once

#include "json/document.h"

#include <stdio.h>

/* A new array of {"change": "added" | "removed" | "reordered", "path", "value"}. Empty only if the two are equal. */
json_t *changes_between(const json_t *before, const json_t *after);
/* One line each, safe for a terminal. */
void changes_print(const json_t *changes, FILE *output);
