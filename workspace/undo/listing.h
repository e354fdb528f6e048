/* Lists the files that undo looks after: those of each working tree in the workspace that git does not ignore. */
#pragma once

#include "workspace/undo/snapshot.h"

/* One working tree, or a workspace that is none. */
struct tree {
    const char *top, *folder; /* the second is the part of it that counts */
    char *common, *objects;
    struct git_format format;
    struct index index;
};

struct listing {
    const struct undo_scope *scope;
    void (*meanwhile)(void *context); /* optional: once, while git first searches */
    /* `entry` is NULL for an untracked file, and `path` may be a `.git`. */
    void (*visit)(void *context, const struct tree *tree, const char *path, const struct index_entry *entry);
    bool (*end_tree)(void *context, const struct tree *tree, struct error *error); /* optional */
    void *context;
    struct list *ignored;
    struct list tops;
    size_t count;
};

MUST_CHECK bool listing_run(struct listing listing, struct error *error);
