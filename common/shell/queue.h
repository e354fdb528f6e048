/* Frames in a stream's buffers, for the bridge and sharness.bash. */
#pragma once

#include "shell/frame.h"

#include <event2/buffer.h>

/* A zeroed one is ready, once `payload` is set to a buffer of its own. */
struct frame_reader {
    struct frame frame;
    struct evbuffer *payload;
    size_t missing; /* the bytes of a begun frame that have not arrived */
};

enum frame_progress { FRAME_MALFORMED, FRAME_INCOMPLETE, FRAME_COMPLETE };

/*
 * Consumes input up to a frame's end. A complete frame lies in the reader until the next call, less what the caller has
 * taken from its payload meanwhile.
 */
enum frame_progress frame_read(struct frame_reader *reader, struct evbuffer *input, bool from_client);
/* Moves what the reader holds of a begun or complete frame to `output`. */
void frame_pass(struct frame_reader *reader, struct evbuffer *output);

void frame_add(struct evbuffer *output, enum frame_type type, const void *payload, size_t length);
void frame_add_number(struct evbuffer *output, enum frame_type type, uint32_t number);
/* Any amount of output, in as many frames as it takes. */
void frame_add_output(struct evbuffer *output, enum frame_type type, const char *data, size_t length);
/* "sharness-bash: MESSAGE" as a line of standard error, with control characters escaped. */
void frame_add_notice(struct evbuffer *output, const char *message);
