/* Reads a child's pipe from the event loop, line by line, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "io/loop.h"

/* A zeroed one is closed. Set the first three members before lines_open. */
struct lines {
    /* Without its newline. NULL stands for one that passed LIMIT_AUDIT_LINE_BYTES. */
    void (*on_line)(void *context, const char *line, size_t length);
    void (*on_pause)(void *context); /* optional: after the lines that arrived together, and at the end */
    void *context;

    struct event *readable;
    struct buffer partial;
    bool has_ended;
};

/* Takes over the pipe's reading end. */
void lines_open(struct lines *lines, struct event_base *loop, int fd);
/* The same with a new pipe. Returns its writing end, or -1 with errno. */
int lines_open_pipe(struct lines *lines, struct event_base *loop);
/* While it is held, nothing is read from the loop, so the writer comes to wait. */
void lines_hold(struct lines *lines, bool is_held);
/* Takes what has arrived. With `wait_ms`, it goes on to the pipe's end, unless that is silent for so long. */
void lines_drain(struct lines *lines, int wait_ms);
/* Drains it first. */
void lines_close(struct lines *lines);
