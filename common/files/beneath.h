/* Files beneath a root, reached by descriptor one name at a time, through no symlink and no "..". Each sets errno. */
#pragma once

#include "base/list.h"

#include <sys/stat.h>

/* A name in a folder that is held open, so that no later rename can redirect it. */
struct place {
    int folder;
    const char *name;   /* points into the path; "." for the root itself */
    struct stat status; /* st_mode is 0 if nothing has that name */
};

/* Whether a path is relative and normalised, and within the kernel's limits. "" is the root. */
bool beneath_is_valid(const char *path);
/* Fails with ELOOP at a symlink on the way, and with ENOENT if a folder on the way is missing. */
MUST_CHECK bool place_find(int root, const char *path, struct place *place);
void place_close(struct place *place);
/* Opens a regular file, and never waits for a pipe or a device that has taken its name. */
int place_open(const struct place *place, int flags);
/* A regular file for reading, or a symlink's target as a file in memory; or -1. */
int place_open_content(const struct place *place);
/* place_open, read-only, from a path. */
int beneath_open(int root, const char *path);
/* False if nothing is there. */
bool beneath_stat(int root, const char *path, struct stat *status);
/* A text that changes whenever the file does, but for two changes in place within one tick of the clock. */
char *status_stamp(const struct stat *status);
/* When the file was made; zero if its file system does not say. */
struct timespec place_birth(const struct place *place);
/* The target of a symlink, or NULL. The caller frees it. */
char *place_read_link(const struct place *place);

/* `type` is the entry's S_IFMT. Returning false ends the listing. */
typedef bool entry_visitor(void *context, const char *name, mode_t type, ino_t inode);
/* Visits all but "." and "..". False if the folder cannot be read or the visitor ended the listing. */
bool place_list(const struct place *place, entry_visitor *visit, void *context);
/* The names in a folder, sorted. */
bool place_names(const struct place *place, struct list *names);

/* An entry that a walk has met. `place` is borrowed, and of its status only the type and the inode are known. */
struct walk_entry {
    const char *path;
    struct place place;
};

struct walk {
    /* Returns whether to go on beneath a folder. */
    bool (*visit)(void *context, const struct walk_entry *entry);
    /* Optional: a folder is there, and cannot be listed. */
    void (*on_closed)(void *context, const char *path);
    void *context;
};

/* Visits all beneath a folder whose path is `path`, up to PATH_MAX. Each entry costs the same at any depth. */
void place_walk(const struct place *folder, const char *path, const struct walk *walk);
/* Fills in the status of an entry's place. False if nothing is there. */
MUST_CHECK bool place_look(struct place *place);

/* An empty file with no name, on the folder's file system: a crash leaves nothing of it. */
int draft_new(int folder);
/* Appends a range of `from`, or with a negative `length` the rest of it, at the position of `to`. */
MUST_CHECK bool draft_copy(int to, int from, off_t start, off_t length);
/* Fills an empty draft with the whole of `from`, and leaves its holes as holes. */
MUST_CHECK bool draft_copy_sparse(int to, int from);
/* Gives the draft's content the place's name in one step. With `durable`, it is on disk before and after that step. */
MUST_CHECK bool draft_install(int draft, const struct place *place, mode_t mode, bool durable);
/* Puts a symlink at the place in one step. */
MUST_CHECK bool place_link(const struct place *place, const char *target);
MUST_CHECK bool place_set_mode(const struct place *place, mode_t mode);
/* Writes the place's folder to disk. */
MUST_CHECK bool place_sync(const struct place *place);

#define AUTO_PLACE(name) CLEANUP(place_close) struct place name = {.folder = -1}
