/* Where a working tree's git folders are, for the enclosure. The caller frees each result. */
#pragma once

#include <stddef.h>

/* What a one-line file holds after `prefix`, as an absolute path; or NULL. A ".." may come only at its start. */
char *git_follow(const char *file, const char *prefix);
/* The git folder that `.git` at `top` is or names; or NULL. */
char *git_folder_at(const char *top);
/* The git folder of the nearest working tree that holds a path, and in *length the length of that tree's path; or NULL.
 */
char *git_folder_over(const char *path, size_t *length);
/* The folder with its objects and refs, which for a linked worktree is another. */
char *git_common_of(const char *git_folder);
