/* For this folder: the files of a workspace that git does not ignore. */
#pragma once

#include "workspace/git/index.h"
#include "workspace/undo/undo.h"

#define NOTE_TREE "tree "   /* and a working tree's top: the git folder with its objects */
#define NOTE_BLOB "blob "   /* and a digest that `before` names */
#define NOTE_REF "ref "     /* and a git folder, a newline and a name: a pair of values */
#define NOTE_INDEX "index " /* and its path: a pair of versions */

/* Two texts, each optional, as one. The caller frees the results. */
char *pair_join(const char *first, const char *second);
char *pair_first(const char *pair);
char *pair_second(const char *pair);

/* Fills `before`, and adds to `notes`. `cache` is an earlier `before`. `unrecorded` gets what is too large to copy. */
MUST_CHECK bool snapshot_take(const struct undo_scope *scope, json_t *cache, json_t *before, json_t *notes,
                              struct list *unrecorded, struct error *error);
/* Each path that differs from `before`: a pair of versions. `ignored` (optional) gets what git ignores now. */
json_t *snapshot_compare(const struct undo_scope *scope, json_t *before, struct timespec began, struct list *ignored,
                         struct error *error);
/* The same for a session's record. A pair starts with '!' where the file last changed outside the session's spans. */
json_t *record_compare(const struct undo_scope *scope, const char *id, json_t *before, struct list *ignored,
                       struct error *error);
/* Whether the session changed a ref or an index. */
bool notes_have_git(json_t *notes);
/* Adds to each index's note how it is now. */
void record_finish_notes(json_t *notes);
/* What is at a path, as a version. */
char *snapshot_version_of(const char *path);
