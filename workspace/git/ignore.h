/* What git ignores, for the enclosure. Installed dependencies count as ignored, also where nothing says so. */
#pragma once

#include "base/list.h"
#include "json/document.h"

/* The path of a file with the patterns that hold beside each .gitignore, or NULL. `git_folder` is optional. */
char *ignore_write_patterns(const char *git_folder);
/* Which of these paths beneath `top` they match, tracked or not, as a set. A folder's path ends with a slash. */
json_t *ignore_find(const char *top, const char *git_folder, const struct list *paths);
