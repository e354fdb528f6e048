/* As much JSON as MCP needs, for a program that links only the C library. Values are slices of the text. */
#pragma once

#include "base/buffer.h"

/* An absent value has a NULL start. */
struct slice {
    const char *start, *end;
};

/* The text's one value, or an absent one if it is not valid JSON. The text ends with a NUL. */
struct slice slice_parse(const char *text);
/* Absent unless `object` is an object with that key. */
struct slice slice_member(struct slice object, const char *key);
/* A string's text, which the caller frees. NULL for any other value, and for a string that holds U+0000. */
char *slice_text(struct slice value);
/* False for any other value than a number. */
bool slice_number(struct slice value, double *number);
bool slice_equal(struct slice left, struct slice right);

/* Appends a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void buffer_append_quoted(struct buffer *json, const char *data, size_t length);
