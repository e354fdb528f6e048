/*
 * The syncer: the one process that carries changes between a session and the person's files. It runs in the enclosure.
 *
 *   syncer.c         commands begin and end here, and it decides when to look
 *   news.c           what the watcher has found
 *   repositories.c   the person's repositories, and their private folders
 *   flow*.c          one round of exchange for one of those
 *   strays.c         git folders and pointers that the session makes
 *   in_place.c       the files of such a git folder
 *   holds.c          protected files
 *   own.c            files that `hide` names and that the session made
 *   originals.c      secrets that a placeholder has replaced
 *   recovery.c       what a killed session left undone
 *
 * Paths are the host's, and absolute.
 */
#pragma once

#include "manifest/paths.h"
#include "session/info.h"
#include "survey/survey.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/orders.h"
#include "workspace/undo/undo.h"

struct repository;
struct guard;
struct value_table;

struct originals {
    struct filter *filter;  /* NULL unless the app writes directly */
    json_t *held, *present; /* each file that has held a secret: the `values` of struct known, ever and now */
    json_t *stamps;         /* each of those: its stamp when it was read, or "" */
    json_t *paths;          /* the disk_identity of each of those: its path */
    json_t *rests,
        *waiting;       /* each file that was slow to read: until when it is left alone; those that are, as a set */
    struct list unread; /* files and folders, the next one last */
    struct value_table *table;
    bool is_reading; /* it is among the table's readers */
    size_t known_count;
};

struct sync {
    const struct manifest *manifest;
    const struct session_info *session;
    const char *workspace;
    struct areas areas;                   /* only their paths */
    const char *subfolder, *own_git_name; /* see struct git_facts */
    struct path_rules rules;
    char *id, *folder; /* this session's, in the store */
    int mounter, watcher, notices, lock, beat, marks;
    size_t most_watches;
    struct timespec began;
    struct undo *undo;         /* or NULL */
    bool has_looked, is_blind; /* the first look is over; the watcher has gone */

    bool awaits_news;     /* after news_ask_about */
    enum company company; /* as the watcher was told last */

    /* Who may have written since the last look. */
    bool is_active;             /* some process of the session */
    struct timespec dead_since; /* in the first look: when the earliest killed session began; or zero */
    struct timespec dead_until; /* in the first look: a killed session, up to this time; or zero */
    json_t *others;             /* in the first look: the records of sessions that may have written; see recovery.c */
    struct list recovered;      /* in the first look: the dead ones whose git work is imported */
    int turn;                   /* in the first look: a lock on the store */
    int presence;               /* the workspace, opened for the locks that tell other sessions the same */
    struct buffer news;         /* for the command that ends next */
    json_t *told;               /* messages, as a set */

    struct repository *repositories; /* a list */
    json_t *watched;                 /* watch descriptor: a repository's path, or "" for a single file */
    unsigned borrow_count;
    json_t *adopted; /* the disk_identity of each git folder that has a private one: its path */
    json_t *hidden;  /* covered files, as a set */

    /* strays.c */
    json_t *suspects;             /* path: when it was first found wanting, or "" */
    json_t *pointers;             /* each `.git` file that may stay: where it leads */
    json_t *theirs;               /* each of the person's `.git` files and links: its version */
    json_t *tops;                 /* the working trees that the session has made, as a set */
    json_t *in_place;             /* each git folder without a private one: "1" if it may have changed */
    json_t *waiting;              /* each of those: as in `suspects` */
    json_t *dependencies;         /* the folders that the watcher passes over, as a set */
    struct timespec buried_since; /* while those are swept: a file there that is older is the person's */
    json_t *checked;              /* each file in those that may stay, and each pointer: its stamp */

    /* holds.c */
    struct guard *guards;
    size_t guard_count;
    json_t *guard_numbers;
    bool is_frozen, has_new_baseline;
    bool has_new_checkout; /* by the person, so what is held may no longer belong with the index */
    json_t *masked;        /* the held paths that the session's git is to take as unchanged, as a set */

    json_t *left; /* own.c */
    struct originals originals;
};

/* Tells the person once, and the command that ends next each time. */
PRINTF_LIKE(4) void sync_tell(struct sync *sync, const char *kind, const char *path, const char *format, ...);
PRINTF_LIKE(4) void sync_tell_at_exit(struct sync *sync, const char *kind, const char *path, const char *format, ...);
/* Returns the mounter's answer, or -1 with errno. */
int sync_order(struct sync *sync, enum order order, const char *path, const char *more);
/* Points into `path`: the part beneath the workspace, or all of it. */
const char *sync_relative(const struct sync *sync, const char *path);
/* Wakes the syncer when a folder's entries or a file changes. `owner` is the repository to look at then, or "". */
bool sync_watch(struct sync *sync, const struct place *place, const char *owner);
/* Where the app writes directly: passes on the "don't ask again" that its change to a protected file adds. */
void tell_answers(struct sync *sync, const char *path, const char *persons_version);

/* Reads the notices of those, and marks their owners. Returns whether there were any. */
bool sync_read_notices(struct sync *sync);
/* Ends the session. */
void sync_fail(struct sync *sync, const struct error *error);
/* Whether a session may have made the last change to this file. */
bool sync_may_have_changed(const struct sync *sync, const struct stat *file);

/* news.c. Takes in all that the watcher has found until now, and waits for its covers. False if either has failed. */
bool news_pull(struct sync *sync, enum question question, enum company from_now);
/* Has the watcher look at a path again, as if these had been writing. */
void news_ask_about(struct sync *sync, const char *path, enum company company);

/* What other sessions on this workspace can see of this one. */
enum presence { PRESENCE_ACTIVE, PRESENCE_UNFROZEN, PRESENCE_RUNNING };
void presence_set(const struct sync *sync, enum presence presence, bool holds);
bool presence_of_others(const struct sync *sync, enum presence presence);

/* repositories.c */
/* Gives the session a private folder in place of one of the person's git folders. */
MUST_CHECK bool repositories_adopt(struct sync *sync, const char *real, struct error *error);
/* The top-level or submodule repository whose git folder this is, or NULL. */
struct repository *repositories_find(const struct sync *sync, const char *real);
/* Whether a path lies in one that is adopted. */
bool repositories_include(const struct sync *sync, const char *path);
/* Whether it has the folders that a private one needs. */
bool repositories_can_adopt(const char *real);
/* Removes from the person's git folders the other names of a hidden file, which would show it. */
void repositories_unlink_twins(struct sync *sync, const char *hidden);
void repositories_mark(struct sync *sync, const char *real); /* NULL for all */
/* Exchanges changes for each that is marked. False if some must be tried again. */
bool repositories_flow(struct sync *sync);
void repositories_name_leftovers(struct sync *sync);
/* Imports what a dead session's folder still holds. */
bool repositories_recover(struct sync *sync, const char *folder);

/* strays.c */
/* `path` is a `.git` or a HEAD. */
void strays_suspect(struct sync *sync, const char *path);
/*
 * Adopts what the person has made, with `is_due` also if it is not yet whole. From what the session has made, once that
 * is `patience_ms` old, it takes all that is not inert.
 */
void strays_sweep(struct sync *sync, int patience_ms, bool is_due);
/* Does the same, without patience, for the git folders in dependency folders that have changed since then. */
void strays_sweep_dependencies(struct sync *sync, struct timespec since);
/* Holds a symlink that may enter a home, unless it is older. */
void strays_take_link(struct sync *sync, const char *path, struct timespec since);
/* If a path lies in a linked working tree, the same path in the workspace's own; else NULL. The caller frees it. */
char *strays_original_of(const struct sync *sync, const char *path, bool *is_sessions, bool *is_gone);

/* in_place.c. Returns false if it left something to be taken after `is_patient` has ended. */
bool in_place_sweep(struct sync *sync, const char *folder, bool is_patient);
/* Whether a worktree's `gitdir` file names a `.git` that lies in the workspace. */
bool in_place_allows_gitdir(const struct sync *sync, const char *content);

/* holds.c */
/* The file as it is now is the person's. */
void holds_know(struct sync *sync, const char *path);
/* It is protected, and unless it is known the person has no such file. */
void holds_notice(struct sync *sync, const char *path);
bool holds_guard(const struct sync *sync, const char *path);
/* Holds each change of the session's that is `patience_ms` old. Returns whether something keeps putting one back. */
bool holds_sweep(struct sync *sync, int patience_ms, bool counts);
/* Holds a file or a whole tree, and puts a version (optional) in its place. */
bool holds_take(struct sync *sync, const char *path, const char *version);
/* Puts this session's held changes back in place, until the next sweep. */
void holds_lend(struct sync *sync);
/* Brings `masked` up to date, as it must be if the held changes are about to be lent. Returns whether it has changed.
 */
bool holds_mask(struct sync *sync, bool will_lend);
/* In the first look: what earlier sessions have held becomes this one's, unless the person has changed the file since.
 */
void holds_inherit(struct sync *sync);
/* While frozen, the session cannot write to the person's protected files, so a change to one is the person's. */
void holds_freeze(struct sync *sync, bool freezes);
/* Adds the person's versions to a map. */
void holds_baseline(const struct sync *sync, json_t *record);
void holds_assume(struct sync *sync, const char *path, const char *version);
void holds_name_all(struct sync *sync);

/* own.c */
void own_notice(struct sync *sync, const char *path, bool is_tracked);
/* A command that began at this time has ended. */
void own_confirm(struct sync *sync, struct timespec began);
/* Asks to cover each file that is not the session's own, unless it has changed `since` (optional). */
void own_sweep(struct sync *sync, const struct timespec *since);
void own_end(struct sync *sync);

/* originals.c */
MUST_CHECK bool originals_begin(struct sync *sync, struct value_table *table, struct error *error);
/* A file, or some beneath a folder, may hold new secrets. */
void originals_notice(struct sync *sync, const char *path);
/* Reads those for a few milliseconds. */
void originals_read_some(struct sync *sync);
/* Puts back the secrets that placeholders have replaced. */
void originals_sweep(struct sync *sync);
void originals_end(struct sync *sync);

/* recovery.c */
/* Makes this session's folder, finishes dead sessions' imports, and fills in `others`. */
MUST_CHECK bool recovery_begin(struct sync *sync, struct error *error);
/* In the first look: whether a file that is not in the other sessions' records may be one of theirs. */
bool recovery_doubts(const struct sync *sync, const char *path);
/* After the first look, which has held what the dead ones wrote. */
void recovery_finish(struct sync *sync);
/* Records what a later launch would need. With `since` (optional) the session has been writing from then until now. */
void recovery_save(struct sync *sync, const struct timespec *since);
/* Once all is imported and held. */
void recovery_end(struct sync *sync);
