/* The one way to start another program. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* In `streams`: the parent's own, or /dev/null. Any other number is a descriptor, which is borrowed. */
enum { STREAM_INHERITED = 0, STREAM_NULL = -1 };

struct child {
    char *const *argv;        /* argv[0] is the program's path */
    char *const *environment; /* NULL passes this process's own */
    int program;              /* optional: an open file to run in place of that path */
    int streams[3];
    const int *fds; /* inherited under their own numbers; every other one is closed */
    size_t fd_count;
    bool keeps_callers_fds; /* but for those that this process itself inherited */
    bool is_detached;       /* in "/" and a process session of its own, beyond the terminal's signals */
    bool ends_with_parent;
};

/* Its pid, or -1. It has default signal handlers. If the program cannot be run, it says so and exits with 127. */
pid_t child_start(const struct child *child, struct error *error);
/*
 * Runs it to its end, and appends at most `limit` bytes of its standard output, with `merged` its standard error too.
 * Returns its exit code, or -1 if it could not be started or printed more.
 */
int child_capture(struct child child, bool merged, size_t limit, struct buffer *output, struct error *error);
