/* A queue in front of a terminal, a log or a pipe, so that a reader who takes nothing never holds up the event loop. */
#pragma once

#include "base/bounds.h"
#include "io/loop.h"
#include "io/output.h"

#define LIMIT_UNREAD_BYTES MIB

struct outlet;

struct outlet_options {
    struct event_base *loop;
    int fd;                           /* borrowed */
    int patience_seconds;             /* optional: taking nothing for so long is a failure, ETIMEDOUT */
    void (*on_change)(void *context); /* optional; from the loop, when queued bytes have left or it has failed */
    void *context;
};

struct outlet *outlet_new(const struct outlet_options *options);
/* Writes now what it can. The caller bounds the queue. After a failure everything is dropped. */
void outlet_write(struct outlet *outlet, const void *data, size_t length);
/* For say_through. A text that finds LIMIT_UNREAD_BYTES waiting before it is dropped. */
void outlet_say(void *outlet, const char *text);
size_t outlet_queued(const struct outlet *outlet);
/* An errno, or 0. */
int outlet_failure(const struct outlet *outlet);
/* Outside the loop: waits for the queue to leave, as output_write does. */
void outlet_flush(struct outlet *outlet, int patience_ms);
/* Drops what is queued. Accepts NULL. */
void outlet_free(struct outlet *outlet);
