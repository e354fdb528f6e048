/* Reads a reply as it passes, for its token usage and for whether it came to its proper end. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct usage {
    uint64_t input, cache_written, cache_read, output;
};

/* Zero it, and set `is_stream` for server-sent events. */
struct meter {
    bool is_stream;
    struct usage usage;
    bool has_usage;
    bool is_whole;            /* a stream has had its last event; another reply is valid JSON */
    uint64_t streamed_tokens; /* a guess from the text so far, for a stream that is cut before its count */
    struct buffer pending;    /* the present line of a stream, or all of another reply */
    bool is_skipping;         /* the rest of a line that is too long */
};

void meter_read(struct meter *meter, const char *data, size_t length);
/* After the last byte. */
void meter_finish(struct meter *meter);
void meter_free(struct meter *meter);

uint64_t usage_total(const struct usage *usage);
