/* Git's own locks: NAME.lock is made exclusively, filled, and renamed to NAME. Each function sets errno. */
#pragma once

#include "files/beneath.h"

struct lock {
    char *path;
    struct place place; /* of the lock file */
    int fd;
};

/* From now on each lock is noted in this file before it is taken, so that one left by a crash can be told apart. */
void locks_journal(const char *path);
/* No lock is held now. */
void locks_settle(void);
/* Removes the locks that a dead process's journal names, unless they were made after it. */
void locks_recover(const char *journal);

/* Waits a moment for its present holder, and then fails with EEXIST. */
MUST_CHECK bool lock_take(const char *path, struct lock *lock);
/* Replaces the file, with `time` (optional) as its time of change. NULL for `data` removes it. */
MUST_CHECK bool lock_commit(struct lock *lock, const void *data, size_t length, const struct timespec *time);
void lock_release(struct lock *lock);

#define AUTO_LOCK(name) CLEANUP(lock_release) struct lock name = {.place = {.folder = -1}, .fd = -1}
