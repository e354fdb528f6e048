/*
 * The frames between the shell client, the bridge and sharness.bash: a type byte, a 32-bit big-endian length, and a
 * payload. A connection carries one command at a time, from FRAME_START to FRAME_EXIT. It needs only the C library.
 */
#pragma once

#include "base/bounds.h"

#include <stdbool.h>
#include <stdint.h>

#define SHELL_PROTOCOL "sharness-shell/1"
#define SHELL_PATH "/v0/shell"
#define LIMIT_INVOCATION_BYTES (8 * MIB) /* arguments and environment; above the kernel's own limit */
#define LIMIT_FRAME_BYTES (64 * KIB)     /* every other payload */

enum { FRAME_HEAD_BYTES = 5, FRAME_NUMBER_BYTES = 4 };

enum frame_type {
    /* From the client. */
    FRAME_START = 1, /* an invocation */
    FRAME_INPUT,     /* bytes; no more may follow until FRAME_CONSUMED has counted them all */
    FRAME_INPUT_END,
    FRAME_SIGNAL, /* a number */
    FRAME_RESIZE, /* a number: rows << 16 | columns */
    FRAME_CLOSE,  /* a number: nobody reads this output stream, 1 or 2, any more */
    /* From the server. */
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_CONSUMED, /* a number: the command has read this many more bytes of its input */
    FRAME_STOPPED,  /* by SIGTSTP */
    FRAME_EXIT,     /* a number: signal << 8 | exit status */
    FRAME_NO_INPUT, /* the command gets neither input nor a terminal, whatever the client asked for */
};

struct frame {
    enum frame_type type;
    size_t length;
};

static inline void frame_put_number(unsigned char bytes[FRAME_NUMBER_BYTES], uint32_t number)
{
    for (int i = 0; i < FRAME_NUMBER_BYTES; i++)
        bytes[i] = (unsigned char)(number >> (24 - 8 * i));
}

static inline uint32_t frame_get_number(const void *payload)
{
    const unsigned char *bytes = payload;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static inline void frame_put_head(unsigned char head[FRAME_HEAD_BYTES], enum frame_type type, size_t length)
{
    head[0] = (unsigned char)type;
    frame_put_number(head + 1, (uint32_t)length);
}

/* False for a type that this side does not send, or a length that the type cannot have. */
static inline bool frame_get_head(const unsigned char head[FRAME_HEAD_BYTES], bool from_client, struct frame *frame)
{
    *frame = (struct frame){head[0], frame_get_number(head + 1)};
    if (from_client != (frame->type < FRAME_STDOUT))
        return false;
    switch (frame->type) {
    case FRAME_START:
        return frame->length > 0 && frame->length <= LIMIT_INVOCATION_BYTES;
    case FRAME_INPUT:
    case FRAME_STDOUT:
    case FRAME_STDERR:
        return frame->length > 0 && frame->length <= LIMIT_FRAME_BYTES;
    case FRAME_INPUT_END:
    case FRAME_STOPPED:
    case FRAME_NO_INPUT:
        return frame->length == 0;
    case FRAME_SIGNAL:
    case FRAME_RESIZE:
    case FRAME_CLOSE:
    case FRAME_CONSUMED:
    case FRAME_EXIT:
        return frame->length == FRAME_NUMBER_BYTES;
    }
    return false;
}
