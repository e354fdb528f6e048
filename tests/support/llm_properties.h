/* What must hold for any input. The fuzzers and the seeded unit tests share these; each aborts if it does not. */
#pragma once

#include "base/buffer.h"
#include "filter/filter.h"

/* With a fixed key, and a manifest rule for corp_ and eight digits. */
struct filter *shared_filter(void);

/* Findings are in order; filtering twice changes nothing; chunks of `step` bytes give the same text. */
void check_filter(const char *text, size_t length, size_t step);
/* The outline agrees with jansson; the filtered request is valid JSON, is the same from memory, and is final. */
void check_request(const char *text, size_t length);
/* The usage does not depend on how the reply was cut into chunks. */
void check_reply(const char *text, size_t length, size_t step);

/* Appends the filtered form of a valid request, and returns the number of secrets. */
size_t redact_text(const char *text, size_t length, struct buffer *filtered);
