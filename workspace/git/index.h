/* Git's index as a list of entries, for the enclosure. */
#pragma once

#include "survey/git.h"
#include "workspace/git/run.h"

#define INDEX_GITLINK 0160000
enum { INDEX_ASSUME_VALID = 0x8000, INDEX_SKIP_WORKTREE = 0x4000, INDEX_INTENT_TO_ADD = 0x2000 };

struct index_entry {
    char *path;
    unsigned char stat[GIT_STAT_BYTES], object[SHA256_BYTES];
    uint32_t mode, stage, seconds, size;
    unsigned flags;
};

/* A zeroed one is empty. */
struct index {
    struct index_entry *entries;
    size_t count;
    struct timespec time; /* of its file: git distrusts entries that are no older */
    bool was_plain;       /* neither split nor sparse */
};

/* A split or sparse one is expanded. Its shared part lies in `shared_folder`. A missing file gives an empty index. */
MUST_CHECK bool index_load(const char *path, const char *shared_folder, const struct git_format *format,
                           struct index *index, struct error *error);
/* Whether it is in order, and every path lies in the working tree. */
bool index_is_safe(const struct index *index);
/* Whether both list the same, whatever they say of the working files. */
bool index_equal(const struct index *left, const struct index *right);
/* The first entry of a path, or NULL. */
const struct index_entry *index_find(const struct index *index, const char *path);
bool index_entry_equal(const struct index_entry *left, const struct index_entry *right);
/* Each path as `ours` has it, unless only `theirs` has changed it. `clashes` gets those that both have changed. */
void index_merge(const struct index *base, const struct index *ours, const struct index *theirs, struct index *merged,
                 struct list *clashes);
/* Its file, with no extension: those are caches, and a false one would mislead git. */
void index_write(const struct index *index, bool is_sha256, struct buffer *file);
/* An entry's object, as hex digits. The caller frees it. */
char *index_object_name(const struct index_entry *entry, bool is_sha256);
void index_free(struct index *index);

#define AUTO_INDEX(name) CLEANUP(index_free) struct index name = {0}
