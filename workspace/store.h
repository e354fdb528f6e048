/*
 * What the state folder keeps for one workspace, in workspaces/HASH; or for a stage, in stage/store.
 *   about          a record (see record.h): the workspace's path
 *   blobs/DIGEST   the content of a file, or a symlink's target
 *   held/ID        a record: a path, and the version of it that a session wanted
 *   approved/ID    the same, from `changes apply` until a running session has seen it
 *   gap            why the workspace's latest changes are not in undo/; the file's time says when
 *   own/           see files/own.h
 *   rescued/ID     secrets that only a placeholder was left of; see sync/originals.c
 *   undo/, undone/ see undo/undo.h
 *   sessions/ID/   private git folders and what guards them, until all that they hold is imported
 *
 * A version is a text: an octal mode, a space and a digest. NULL stands for no file.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "files/own.h"

#include <sys/stat.h>

#define VERSION_NONE "none" /* where a text is needed */

/* The store's path in a state folder. It may not exist. The caller frees each text that these functions return. */
char *store_path(const char *state, const char *workspace);
/* The paths of the workspaces that have a store there. */
void store_list_workspaces(const char *state, struct list *workspaces);
MUST_CHECK bool store_make(const char *store, const char *workspace, struct error *error);

/* Whether the syncer of that session is alive. */
bool store_is_running(const char *store, const char *id);
/* When it may be writing, or may have been before it was killed; or zeros. */
struct span store_read_beat(const char *store, const char *id);
/* Whether a session that has ended may have git work that only the next launch can import. */
bool store_awaits_launch(const char *store);
/* Changes were made that `undo` knows nothing of. */
void store_note_gap(const char *store, const char *cause);
/* Whether it holds no change that waits for the person or for import. */
bool store_is_spent(const char *store);

/* The path of a new folder in undone/. It drops the oldest, so that ten are left. */
char *store_name_kept(const char *store);

/* What is at a path now. A folder counts as no file; a pipe or an unreadable file has a version that no blob has. */
char *version_of(const char *path);
mode_t version_mode(const char *version);
/* Copies the file into the store, and returns the version of the copy. NULL with errno set on failure. */
char *store_keep(const char *store, const char *path);
char *store_blob(const char *store, const char *version);
/* Puts a version at a path, or removes what is there. Sets errno. */
MUST_CHECK bool store_restore(const char *store, const char *version, const char *path);

/* One held change. `path` is absolute. */
struct held {
    char *path, *version;
    struct timespec time;
};

struct held_list {
    struct held *items; /* by path, and for one path the latest first */
    size_t count;
};

/* `shelf` is "held" or "approved". */
MUST_CHECK bool shelf_add(const char *store, const char *shelf, const char *path, const char *version);
/* Returns whether it was there. */
bool shelf_remove(const char *store, const char *shelf, const char *path, const char *version);
/* Whether it has been there since `time` or later. */
bool shelf_has(const char *store, const char *shelf, const char *path, const char *version, struct timespec time);
void held_load(const char *store, struct held_list *list);
void held_list_free(struct held_list *list);
