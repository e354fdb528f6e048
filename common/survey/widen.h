/*
 * For this folder: what else must be held for a marked path's rule to mean anything. That is a symlink's target, and
 * the hooks folder and included files of git's config.
 */
#pragma once

#include "survey/scope.h"

void widen(struct scope *scope, const char *path, const struct place *place, struct path_verdict verdict);
/* The same for the config of a repository that holds the workspace. */
void widen_from_above(struct scope *scope);
