/*
 * What a session may put in one of the person's git folders. Whatever is not listed here stays in the session.
 * Names are relative to a git folder; a submodule's is a git folder of its own. These functions open nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#define LIMIT_GIT_FILE_BYTES ((size_t)256 << 20)
#define KEPT_REFS "refs/sharness/"

enum git_kind {
    GIT_LOCAL,   /* the person's flows in, and the session's is named at exit */
    GIT_SCRATCH, /* the same, but of no lasting use, so not named */
    GIT_APART,   /* never copied as a file: objects, locks, packed-refs and modules */
    GIT_REF,
    GIT_LOG,
    GIT_STATE, /* of a merge, a rebase and the like */
    GIT_INDEX,
    GIT_CONFIG,
};

enum git_kind git_kind_of(const char *name);
/* The length of the "worktrees/NAME/" that a name starts with, or 0. */
size_t git_worktree_length(const char *name);
/* The length of the start of a name that is its operation's folder, such as "rebase-merge/"; or 0. */
size_t git_operation_length(const char *name);
/* For a ref, packed-refs, a log or state: whether git would run nothing and reach nothing for this content. */
bool git_content_is_inert(const char *name, const char *content, size_t length);

/* For a git folder that a session has written directly: what decides whether a file with this name and mode may stay.
 */
enum git_need { GIT_NEEDS_NOTHING, GIT_NEEDS_CONTENT, GIT_NEEDS_CONFIG, GIT_NEEDS_INDEX, GIT_NEEDS_TO_GO };
enum git_need git_file_need(const char *name, mode_t mode);
/* The end of a name that is relative to its own git folder, which may be a submodule's. */
const char *git_name_within(const char *name, bool (*has_head)(const void *context, const char *folder),
                            const void *context);

/* 40 or 64 hex digits. */
bool git_is_object_name(const char *text);
/* Whether a name beneath a git folder is that of an object, a pack, one of their indexes or an LFS object. */
bool git_is_object_file(const char *name);

/*
 * `key` is as `git config --list` prints it. `value` is NULL for a key that is removed. Some keys describe the
 * repository's format, and are allowed only while it `is_new`.
 */
bool git_setting_is_inert(const char *key, const char *value, bool is_new);
