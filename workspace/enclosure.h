/*
 * The sandbox in which SHarness itself changes a workspace and runs git. It sees the workspace, its git folder, its
 * store (see store.h) and the system's programs. It has no network, and its memory is bounded.
 */
#pragma once

#include "confine/sandbox.h"
#include "survey/git.h"

#define ENCLOSED_STORE "/.sharness/store"
#define LIMIT_ENCLOSURE_BYTES ((size_t)4 << 30)

/* All borrowed. Each source is where its folder is mounted from; NULL for the folder itself. */
struct enclosure {
    struct account account;
    const char *workspace, *workspace_source;
    const char *git_folder, *git_source; /* optional */
    const char *store;
    const char *borrowed, *borrowed_at; /* optional: git's objects, and where they are shown read-only */
    const struct list *readable;        /* optional: further folders */
    const int *fds;                     /* kept open, with standard output and error */
    size_t fd_count;
    bool best_effort;
};

/* Like fork. The child is pid 1, and can pass the modes of the account's own files. */
pid_t enclosure_fork(const struct enclosure *enclosure, struct error *error);
/* Runs a job there for the person, on a workspace and a store (optional). Returns the job's exit status. */
int enclosure_run(struct enclosure enclosure, int (*job)(const void *context, const struct git_facts *git),
                  const void *context);
