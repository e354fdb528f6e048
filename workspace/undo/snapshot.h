/* What the files of this folder share. */
#pragma once

#include "workspace/git/index.h"
#include "workspace/undo/inventory.h"
#include "workspace/undo/undo.h"

#define NOTE_TREE "tree "     /* and a working tree's top: the git folder with its objects */
#define NOTE_BLOB "blob "     /* and a digest that `before` names */
#define NOTE_REF "ref "       /* and a git folder, a newline and a name: a pair of values */
#define NOTE_INDEX "index "   /* and its path: a pair of versions */
#define NOTE_FILE "file "     /* and the path of another of git's files: a version, and the new content's digest */
#define NOTE_HEAD "head "     /* and a working tree's own git folder: its record_head_of when the session ended */
#define NOTE_PERSON "person " /* and a path: the version that the person last gave it, or VERSION_NONE */
#define NOTE_LOST                                                                                                      \
    "lost " /* and an ignored or large file's path: its disk_identity. At the end, only if it has gone.                \
             */
#define NOTE_FOLDER "folder " /* and its path: its mode, where that is not 755 */
#define NOTE_DOUBT "doubt"
#define NOTE_UNDONE "undone"

struct undo {
    struct undo_scope scope;
    char *id;
    struct inventory before;
    json_t *notes;
    int spans;
    struct buffer known_spans;
    struct timespec asked; /* see undo_note_touched */
    off_t copied;          /* of the person's versions */
    bool has_new_notes;
};

/* A loop over the notes of one kind, of which it may remove the present one. `name` is the rest of the key. */
#define FOR_EACH_NOTE(notes, kind, key, name, text)                                                                    \
    for (const char *(key), *(name), *(text), *next_##key = json_object_iter_key(json_object_iter(notes));             \
         notes_next(notes, kind, &next_##key, (const char **[]){&(key), &(name), &(text)});)
bool notes_next(json_t *notes, const char *kind, const char **next, const char **found[3]);
const char *note_get(const json_t *notes, const char *kind, const char *name);
void note_set(json_t *notes, const char *kind, const char *name, const char *text); /* NULL removes it */

/* Two texts, each optional, as one. The caller frees the results. */
char *pair_join(const char *first, const char *second);
char *pair_first(const char *pair);
char *pair_second(const char *pair);

/* Fills `before`, and adds to `notes`. `cache` is an earlier `before`. `unrecorded` gets what is too large to copy. */
MUST_CHECK bool snapshot_take(const struct undo_scope *scope, const struct inventory *cache, struct inventory *before,
                              json_t *notes, struct list *unrecorded, struct error *error);
/* Each path that differs from `before`: a pair of versions. `ignored` (optional) gets what git ignores now. */
json_t *snapshot_compare(const struct undo_scope *scope, const struct inventory *before, struct timespec began,
                         struct list *ignored, struct error *error);
/* The same for a session's record. A pair starts with '!' where the file last changed outside the session's spans. */
json_t *record_compare(const struct undo_scope *scope, const char *id, const struct inventory *before,
                       struct list *ignored, struct error *error);
/* Whether they show that the session changed something. */
bool notes_have_news(json_t *notes);
/* Adds how the session has left things. */
void record_finish_notes(json_t *notes);
/* An index that was at `path`. No `version` gives an empty one. */
MUST_CHECK bool notes_load_index(const char *version, const char *path, const struct git_format *format,
                                 struct index *index);
/* Whether one of git's files is a config or the list of stashes, and not the state of an operation. */
bool notes_is_lasting(const char *path);
/* Points into `version`, which is optional. */
const char *version_digest(const char *version);
/* A working tree's branch and commit, as one text. */
char *record_head_of(const char *git_folder);
/* Whether the session may have been writing at that time. */
bool spans_include(const struct buffer *spans, struct timespec time);
/* persons.c. Marks the changes that are the person's, and starts the others from the person's last version. */
void persons_apply(json_t *notes, const struct buffer *spans, struct timespec began, json_t *changes);
struct timespec record_began(const json_t *notes);
/* summary.c */
void summary_tell(const struct undo *undo, json_t *changes, struct list *ignored, undo_teller *tell, void *context);

/* revert.c and revert_git.c */
struct reverting {
    const struct undo_scope *scope;
    struct undo_view *view;
    const struct list *paths;
    char *kept; /* a folder in the store */
    bool has_company;
    bool may_retry; /* something has failed that could succeed later */
    size_t files, refs, left;
    struct list theirs; /* the files that were last changed outside the session */
};
/* With no `reason`, errno has it. */
void revert_leave(struct reverting *work, const char *path, const char *reason);
/* Copies a file or a tree before it is replaced. */
MUST_CHECK bool revert_keep(const struct reverting *work, const char *path);
void revert_git(struct reverting *work);

/* What is at a path, as a version. */
char *snapshot_version_of(const char *path);
