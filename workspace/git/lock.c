#include "workspace/git/lock.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { PAUSE_MS = 10, MOST_PAUSES = 100 };

static int journal = -1, pauses_left = MOST_PAUSES;

void locks_journal(const char *path)
{
    fd_close(&journal);
    journal = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

void locks_settle(void)
{
    pauses_left = MOST_PAUSES;
    (void)!ftruncate(journal, 0);
}

void locks_recover(const char *path)
{
    AUTO_BUFFER names = {0};
    if (!disk_read(path, LIMIT_BUFFER_BYTES, &names))
        return;
    time_t latest = disk_status(path).st_mtime + 1;
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1) {
        struct stat status = disk_status(names.data + at);
        if (S_ISREG(status.st_mode) && text_ends(names.data + at, ".lock") && status.st_mtime <= latest)
            disk_remove(names.data + at);
    }
}

bool lock_take(const char *path, struct lock *lock)
{
    AUTO_FREE char *folder = path_parent(path);
    lock->path = text_format("%s.lock", path);
    for (;;) {
        if (!disk_make_folders(folder) || !disk_find(lock->path, &lock->place))
            return false;
        if (!lock->place.status.st_mode) {
            if (journal >= 0 && !fd_write_all(journal, lock->path, strlen(lock->path) + 1))
                return false;
            lock->fd = openat(lock->place.folder, lock->place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            if (lock->fd >= 0 || errno != EEXIST)
                return lock->fd >= 0;
        }
        if (pauses_left-- <= 0)
            return errno = EEXIST, false;
        poll(NULL, 0, PAUSE_MS);
    }
}

bool lock_commit(struct lock *lock, const void *data, size_t length, const struct timespec *time)
{
    const struct place *place = &lock->place;
    AUTO_FREE char *name = text_slice(place->name, strlen(place->name) - strlen(".lock"));
    if (!data)
        return unlinkat(place->folder, name, 0) == 0 || errno == ENOENT || errno == EISDIR;
    struct place target = {place->folder, name};
    /* A config may hold a token, and be closed to others for that reason. */
    if (place_look(&target) && S_ISREG(target.status.st_mode))
        fchmod(lock->fd, target.status.st_mode & 0666);
    /* Git leaves the folders of deleted refs. */
    if (S_ISDIR(target.status.st_mode))
        unlinkat(place->folder, name, AT_REMOVEDIR);
    if (!fd_write_all(lock->fd, data, length) || (time && futimens(lock->fd, (struct timespec[]){*time, *time}) < 0) ||
        renameat(place->folder, place->name, place->folder, name) < 0)
        return false;
    fd_close(&lock->fd);
    return true;
}

void lock_release(struct lock *lock)
{
    int cause = errno;
    if (lock->fd >= 0)
        unlinkat(lock->place.folder, lock->place.name, 0);
    fd_close(&lock->fd);
    place_close(&lock->place);
    free(TAKE(lock->path));
    errno = cause;
}
