/* Carries a change of what the machine writes into a manifest that the person has edited. */
#pragma once

#include "json/document.h"

/*
 * Changes `own` as `before` changed into `after`. Where the person has set or deleted a value, theirs stands, and its
 * path goes in `kept`. A list loses and gains single elements.
 */
void merge_into(json_t *own, const json_t *before, const json_t *after, struct list *kept);
