/* A JSON object as one line of a log. */
#pragma once

#include "json/document.h"

/*
 * Its compact text, in fewer than `limit` bytes. For that it may take the largest members out of `line`, name them in
 * "dropped", and set "cut". NULL if it still does not fit.
 */
char *line_dump(json_t *line, size_t limit);
