/* A git config file as a map from each key to its values. Git itself reads and edits it, and follows no include. */
#pragma once

#include "workspace/git/run.h"
#include "json/document.h"

/* Sets the flags of `format` from a git folder's config. */
void settings_read_format(const char *git_folder, struct git_format *format);

/* Each key's value is a list of texts. NULL on failure. */
json_t *settings_parse(const struct buffer *file, struct error *error);
/* Gives a key these values in `file`, or with NULL none. */
MUST_CHECK bool settings_set(struct buffer *file, const char *key, const json_t *values, struct error *error);
/* Whether each of the values (optional) is inert for the key; see allowed.h. */
bool settings_are_inert(const char *key, const json_t *values, bool is_new);
/* For a new repository's file. Returns whether all of it is inert, and appends to `kept` the part that is. */
bool settings_keep_inert(const struct buffer *file, struct buffer *kept);
