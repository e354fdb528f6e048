/*
 * What sessions did to a workspace, so that it can be shown and put back. All of this runs in the enclosure.
 * In the store, undo/ID/ holds three maps for a session (see disk.h), and undone/ what `undo` has replaced.
 *
 *   notes     when it began, what it changed in git's folders, and the rest that snapshot.h lists
 *   before    each file that git does not ignore: its stamp and version. The latest one speeds up the next launch.
 *   changes   written at its end: each file that differs, with both versions
 *
 * Beside the versions of store.h there are "MODE git:OBJECT", "MODE unrecorded" and UNDO_REPOSITORY.
 */
#pragma once

#include "files/own.h"
#include "manifest/paths.h"
#include "workspace/git/index.h"

#define LIMIT_UNDO_FILE_BYTES ((off_t)32 << 20)
#define LIMIT_UNDO_BYTES ((off_t)512 << 20) /* of one launch's copies, and again of all earlier sessions' */
#define UNDO_REPOSITORY "40000 repository"
enum { LIMIT_UNDO_SESSIONS = 10 };

/* All borrowed. The last four are optional. */
struct undo_scope {
    const char *workspace;
    const char *subfolder, *own_git_name; /* see struct git_facts */
    const struct path_rules *rules;       /* a hidden file is never copied */
    const struct list *skipped;           /* folders */
    const char *review_flags;             /* for the syncer: see session_review_flags */
};

/* For the syncer. Each function that takes a record accepts NULL. */
struct undo;
/* `unrecorded` gets the files that are too large to copy. */
struct undo *undo_begin(const struct undo_scope *scope, const char *id, struct list *unrecorded, struct error *error);
/* A dead session's, only to add notes; or NULL. */
struct undo *undo_resume(const char *id);
void undo_free(struct undo *undo);
/* The session may have been writing from then until now. */
void undo_note_span(struct undo *undo, struct timespec from);
/* It may write at any time, so the person's changes cannot be told from its own. */
void undo_note_doubt(struct undo *undo);
/* These have changed while no command ran, since the watcher was last `asked`. They are relative to the workspace, and
 * a folder's ends with a slash. */
void undo_note_touched(struct undo *undo, const struct list *paths, struct timespec asked);
/* At that time. True without a record. */
bool undo_may_have_written(struct undo *undo, struct timespec time);
void undo_note_ref(struct undo *undo, const char *git_folder, const char *name, const char *before, const char *after);
/* Before the session's index replaces this one. */
void undo_note_index(struct undo *undo, const char *path);
/* The person has changed that index from `base` to `now`. */
void undo_note_staged(struct undo *undo, const char *path, const struct index *base, const struct index *now,
                      const struct git_format *format);
/* The person has committed or switched in the working tree with this HEAD. */
void undo_note_checkout(struct undo *undo, const char *git_folder, const char *head_name, const char *value);
/* Before another of git's files gets this content, or with NULL is removed. */
void undo_note_file(struct undo *undo, const char *path, const char *content, size_t length);
/* Before a worktree's folder in a git folder is removed. */
void undo_note_removal(struct undo *undo, const char *folder);
void undo_save_notes(struct undo *undo);
typedef void undo_teller(void *context, const char *kind, const char *sentence);
/* Tells what the exit summary is to say. */
void undo_finish(struct undo *undo, undo_teller *tell, void *context);
void undo_finish_dead(const struct undo_scope *scope, const char *id);

/* collect.c. Drops old records and the blobs that nothing names, unless another session than this one runs. */
void undo_collect(const char *own_id);
/* The ids of the records, the latest first. */
void undo_list(struct list *ids);
/* The caller frees it. */
char *undo_path(const char *id, const char *name);

/* view.c and revert.c, for the person. */
struct undo_change {
    char *path, *before, *after; /* the last two are NULL for no file */
    bool is_persons;             /* it was last changed at a time when the session wrote nothing */
};

struct undo_view {
    char *id; /* NULL if no session has changed anything */
    bool is_running;
    json_t *notes, *changes;
    struct undo_change *items; /* by path */
    size_t count;
};

/* The latest session that changed something and is not undone; or the latest that changed one of the `paths`. */
MUST_CHECK bool undo_view_open(const struct undo_scope *scope, const struct list *paths, struct undo_view *view,
                               struct error *error);
/* Whether it has changed a file within this path. */
bool undo_view_has(const struct undo_view *view, const char *path);
/* Says which session it is, and what to beware of. */
void undo_view_introduce(const struct undo_view *view);
struct timespec undo_view_began(const struct undo_view *view);
void undo_view_free(struct undo_view *view);
/* Makes blobs of the earlier versions that only git has, for the changes within these paths, or with none for all. */
void undo_view_fetch(const struct undo_view *view, const struct list *paths, bool skips_removed);
/* A ref that the session moved. The values are NULL for none. */
struct undo_ref {
    const char *key, *folder, *name, *before, *after;
};
typedef void undo_ref_visitor(void *context, const struct undo_ref *ref);
void undo_view_refs(const struct undo_view *view, undo_ref_visitor *visit, void *context);
/* The same for each config and list of stashes. It has no name, and only `before` is a version. */
void undo_view_git_files(const struct undo_view *view, undo_ref_visitor *visit, void *context);
/* Puts back the files within these paths; with none, all files, refs and indexes. Returns how many it had to leave. */
size_t undo_revert(const struct undo_scope *scope, struct undo_view *view, const struct list *paths,
                   const char *host_store);
/* Whether what is at a path is that version (optional). */
bool snapshot_matches(const char *path, const char *version);
/* Whether there are no `paths`, or one holds `path`. */
bool paths_select(const struct list *paths, const char *path);
