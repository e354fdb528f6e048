/* Carries a change of what the machine writes into a manifest that the person has edited. */
#pragma once

#include "json/document.h"

struct merge {
    json_t *removed;  /* borrowed and updated: for each list's path, the machine's elements that the person took out */
    struct list kept; /* gets the path of each value that the person set or deleted, and that therefore stays */
};

/*
 * Changes `own` as `before` changed into `after`. A list loses and gains single elements. One that the person had first
 * is theirs, and is taken out of `after`, so that it stays when `after` is the next merge's `before`.
 */
void merge_into(struct merge *merge, json_t *own, const json_t *before, json_t *after);
