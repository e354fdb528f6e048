/*
 * What the state folder keeps about a workspace. `state` may be NULL: then nothing is kept.
 *   hidden   the paths that sessions have hidden
 *   moved/   files that would have redirected git
 */
#pragma once

#include "base/error.h"
#include "files/beneath.h"

/* A list of strings on disk, format 1: "1" and then each string, all ended by NUL. */
MUST_CHECK bool record_load(const char *path, struct list *texts, struct error *error);
MUST_CHECK bool record_save(const char *path, const struct list *texts, struct error *error);

void record_load_hidden(const char *state, struct list *paths);
MUST_CHECK bool record_save_hidden(const char *state, const struct list *paths, struct error *error);
/* The names that, in a git folder, would redirect git's config and hooks. NULL ends them. */
extern const char *const record_redirects[];
/* Takes a file out of the workspace, and returns where it is now; or NULL. */
char *record_move_away(const char *state, const struct place *place, struct error *error);
/* A text that changes whenever the file does. For git's index, only when what it lists does. */
char *record_stamp(const struct place *place);
