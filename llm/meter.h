/*
 * Reads a reply as it passes, for its token usage and for whether it came to its proper end.
 *
 * The total is the sum of the input, output and both cache counts, or the provider's own total if that is more. Outside
 * Claude's dialects the input includes the cached tokens. Compaction and advisers count, which only usage.iterations
 * reports. Counting tokens and listing models are free. An event or a reply over 64 MiB is relayed but not read.
 */
#pragma once

#include "base/buffer.h"
#include "llm/dialects/dialect.h"

#include <stdint.h>

enum { BYTES_PER_TOKEN = 4 };

struct usage {
    uint64_t counts[COUNTS];
};

enum framing { FRAMING_NONE, FRAMING_SERVER_SENT, FRAMING_AMAZON };

/* Zero it, and set `grammar` and `framing`. */
struct meter {
    const struct grammar *grammar;
    enum framing framing;
    struct usage usage;
    bool is_whole;            /* a stream has had its last event; another reply is valid JSON */
    bool has_error;           /* that event was an error */
    uint64_t streamed_tokens; /* a guess from the output so far, for a reply that lacks its count */
    struct buffer pending;    /* the present line or frame of a stream, or all of another reply */
    struct buffer event;      /* the data lines so far of a server-sent event */
    bool follows_return;      /* the last byte was a CR */
    bool is_skipping;         /* the rest of what is too long, or of a stream that has lost its frames */
};

/* `content_type` is optional. */
enum framing framing_of(const char *content_type);
void meter_read(struct meter *meter, const char *data, size_t length);
/* After the last byte. */
void meter_finish(struct meter *meter);
void meter_free(struct meter *meter);

/* For meter_frames.c: reads one event, or a whole reply. False unless it is JSON, and if a list, a whole one. */
bool meter_read_json(struct meter *meter, const char *text, size_t length);

/* Fills in what the reply did not count, from the request's size and the output. False if it had counted all. */
bool meter_estimate(struct meter *meter, size_t request_bytes);
uint64_t usage_total(const struct usage *usage);
