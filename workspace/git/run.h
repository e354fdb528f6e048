/*
 * Runs git, inside the enclosure. Git never gets a repository that a session or the person could have configured: it
 * has an empty one of its own, and is only pointed at objects, an index or a file.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

#define LIMIT_GIT_SECONDS 600
enum { SHA1_BYTES = 20, SHA256_BYTES = 32 };

/* What git must know of a repository in order to read its objects. All borrowed, and all optional. */
struct git_format {
    const char *objects;
    const char *alternates; /* further folders, joined by ':' */
    const char *shallow;    /* a file */
    bool is_sha256, is_partial;
};

struct git_call {
    struct git_format format;
    const char *index, *work_tree; /* optional */
    const struct buffer *input;    /* optional; or else `input_fd`, from its start */
    int input_fd;
    struct buffer *output; /* optional; or else `output_fd` */
    int output_fd;
};

#define GIT_SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

/* The system's git, which the caller frees, or NULL. The person's PATH is not searched. */
char *git_program(struct error *error);

/* The arguments end with NULL. The error holds what git said. */
MUST_CHECK bool git_run(const struct git_call *call, const char *const *arguments, struct error *error);
#define GIT(call, error, ...) git_run(call, (const char *const[]){__VA_ARGS__, NULL}, error)

/* A run that goes on while the caller works. */
struct git_job {
    pid_t pid; /* or -1, for the reason in `error` */
    int pipe, messages;
    const char *verb;
    struct buffer *output;
    struct error error;
};

/* git_run in two steps, of which the second must follow and reports any failure. It fills the call's `output`. */
void git_start(const struct git_call *call, const char *const *arguments, struct git_job *job);
MUST_CHECK bool git_finish(struct git_job *job, struct error *error);
#define GIT_START(call, job, ...) git_start(call, (const char *const[]){__VA_ARGS__, NULL}, job)

/* How many runs have failed with no verdict of git's: it was missing or killed, or had no room. */
unsigned git_mishaps(void);

/* A path in the enclosure's memory, for a file that git is to work on. The caller frees it. */
char *git_scratch(const char *name);
