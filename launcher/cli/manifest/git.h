#pragma once

/* The value that the person's git has for `key` in the workspace, or NULL. The caller frees it. */
char *git_setting(const char *search_path, const char *workspace, const char *key);
