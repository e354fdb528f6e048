/*
 * A reader is a child that parses what a sandbox wrote. It cannot write a file, run a program, signal, or make a
 * socket, and its memory and time are bounded. What it answers is checked as any other input.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define LIMIT_READER_BYTES (512 * MIB) /* beyond what it starts with */
#define LIMIT_READER_SECONDS 120       /* for one call */
#define LIMIT_ANSWER_BYTES (128 * MIB)

/* What a reader has. */
struct reader_means {
    const int *fds; /* every other descriptor is closed */
    size_t fd_count;
    bool opens_files; /* may also open, for reading, what its user can read */
};

/* Runs in the reader. Its context is a copy, so all that it finds goes in `answer`. */
typedef void reader_job(const void *context, struct buffer *answer);

/* Runs the job in a new reader and waits for its answer. A reader runs the job itself. */
MUST_CHECK bool reader_call(reader_job *job, const void *context, struct reader_means means, struct buffer *answer,
                            struct error *error);
/* For a child that has one thread: makes it a reader for good, with no limit on its time. */
MUST_CHECK bool reader_become(struct reader_means means, struct error *error);
/* Lets this process grow by `bytes`. `resource` is RLIMIT_AS, or RLIMIT_DATA to leave mapped files uncounted. */
MUST_CHECK bool memory_bound(int resource, size_t bytes, struct error *error);
/* Ends the process unless it is a reader. Code that opens a sandbox's file in order to parse it calls this first. */
void reader_require(void);
