/* The two base64 alphabets of the sealed format. Each value has exactly one spelling. */
#pragma once

#include "base/buffer.h"

#include <sodium.h>

enum base64 { BASE64 = sodium_base64_VARIANT_ORIGINAL, BASE64URL = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

void base64_append(struct buffer *text, const void *data, size_t length, enum base64 alphabet);
/* Appends the bytes, and never moves them in a buffer that was empty. False for NULL or anything malformed. */
MUST_CHECK bool base64_decode(const char *text, enum base64 alphabet, struct buffer *bytes);
