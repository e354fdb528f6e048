/* The manifest's rules for the workspace, and the pure verdict on a path. Paths are relative to the workspace. */
#pragma once

#include "manifest/manifest.h"

#include <stdint.h>
#include <sys/types.h>

/* Which paths `protect` and `hide` reach. It owns its lists. */
struct path_lists {
    struct list protect, hide; /* globs */
    struct list exempt;        /* what `hide` leaves alone; a folder ends with '/' */
};

struct path_rules {
    struct path_lists lists; /* the manifest's, and what a survey has added */
    struct list allow_secrets;
    bool exec_bits;
    int64_t max_file_mb, max_files; /* or ABSENT */
};

struct path_verdict {
    enum path_class { PATH_HIDDEN, PATH_PROTECTED, PATH_OPEN } class;
    const char *pattern; /* the glob that decided; NULL for an open path. It lives as long as the rules. */
};

/* A copy of the manifest's rules, which allow everything if it has no fs. */
void path_rules_load(const struct manifest *manifest, struct path_rules *rules);
void path_lists_extend(struct path_lists *lists, const struct path_lists *more);
void path_lists_free(struct path_lists *lists);
void path_rules_free(struct path_rules *rules);

/*
 * `type` is the S_IFMT of what is or would be there, or 0. A symlink in place of a folder that a `protect` glob names
 * is protected, and so is a `.git` file: either would redirect what lies beneath.
 */
struct path_verdict path_judge(const struct path_rules *rules, const char *path, mode_t type);
/* "hide" or "protect". */
const char *path_class_rule(enum path_class class);
bool path_allows_secrets(const struct path_rules *rules, const char *path);
/* If the glob names `folder` on its way down, the rest of the glob after it; else NULL. */
const char *glob_beyond(const char *pattern, const char *folder);
/* Whether some segment of the path is `.git`. */
bool path_in_git(const char *path);

/* Where a link in `folder` with this target leads, by the text alone. NULL if it leaves the workspace at `root`. */
char *path_follow(const char *root, const char *folder, const char *target);
/* The folder that holds `path`; "" for the workspace itself. */
char *path_folder(const char *path);

#define AUTO_PATH_RULES CLEANUP(path_rules_free) struct path_rules
