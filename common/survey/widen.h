/* For this folder: what else must be held for a rule to mean anything. */
#pragma once

#include "survey/scope.h"

/* The target of a symlink with this verdict, and what `hide` names behind one that leads to a folder. */
void widen_link(struct scope *scope, const char *path, const struct place *place, struct path_verdict verdict);
/*
 * What the person's git would run or read as config in the working tree at `top`: a hooks folder, the targets of linked
 * hooks, included files, and the scripts that settings name. Both are host paths. Without `git_folder` only their own
 * settings count.
 */
void widen_git(struct scope *scope, const char *git_folder, const char *top);
/* The same, for a `.git` folder or file. What a new folder says of itself counts only if it `is_trusted`. */
void widen_git_entry(struct scope *scope, const char *path, const struct place *place, bool is_trusted);
/* The same for a repository that holds the workspace. */
void widen_from_above(struct scope *scope);
