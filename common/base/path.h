/* Paths and globs. Every `char *` result is the caller's to free. */
#pragma once

#include <stdbool.h>

/* Whether `path` is `folder` or lies beneath it. Both are normalised; nothing is looked up. */
bool path_within(const char *path, const char *folder);
/* Absolute, with no ".", "..", "//" or trailing "/". */
bool path_is_normal(const char *path);
bool path_is_dots(const char *name);
bool path_is_folder(const char *path);
char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
/* Points into `path`. */
const char *path_name(const char *path);

/* `*` stays within one segment and `**` crosses segments (none, too). A folder's match covers its contents. */
bool glob_path(const char *pattern, const char *path);
/* For names: `*` matches anything, and the whole name must match. */
bool glob_name(const char *pattern, const char *name);

/* Another SHarness program, beside where the running one was at the first call. Never found through PATH. */
char *path_of_program(const char *name);
/* $XDG_CONFIG_HOME/sharness-ai and $XDG_STATE_HOME/sharness-ai, with their defaults under the person's home. */
char *path_of_config(void);
char *path_of_states(void);
char *path_of_home(void);
