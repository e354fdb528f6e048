/* Writes a JSON string. It needs only the C library. */
#pragma once

#include "base/buffer.h"

/* Appends the text in quotes, escaped as the canonical form is: no more than JSON requires. */
void quote_json(struct buffer *json, const char *text, size_t length);
