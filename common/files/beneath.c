#include "files/beneath.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

DEFINE_AUTO(DIR, closedir)

bool beneath_is_valid(const char *path)
{
    AUTO_FREE char *absolute = text_format("/%s", path);
    return strlen(path) < PATH_MAX && path_is_normal(absolute);
}

bool place_find(int root, const char *path, struct place *place)
{
    place_close(place);
    *place = (struct place){.folder = -1, .name = *path ? path_name(path) : "."};
    if (!beneath_is_valid(path))
        return errno = strlen(path) < PATH_MAX ? EINVAL : ENAMETOOLONG, false;
    AUTO_CLOSE int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *at = path, *slash; folder >= 0 && (slash = strchr(at, '/')); at = slash + 1) {
        AUTO_FREE char *name = text_slice(at, (size_t)(slash - at));
        AUTO_CLOSE int parent = folder;
        struct stat status;
        folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0 && errno == ENOTDIR && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            errno = S_ISLNK(status.st_mode) ? ELOOP : ENOTDIR;
    }
    if (folder < 0 || (fstatat(folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT))
        return false;
    place->folder = fd_take(&folder);
    return true;
}

void place_close(struct place *place)
{
    fd_close(&place->folder);
}

int place_open(const struct place *place, int flags)
{
    AUTO_CLOSE int fd = openat(place->folder, place->name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode))
        return errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL, -1;
    return fd_take(&fd);
}

int beneath_open(int root, const char *path)
{
    AUTO_PLACE(place);
    return place_find(root, path, &place) ? place_open(&place, O_RDONLY) : -1;
}

bool beneath_stat(int root, const char *path, struct stat *status)
{
    AUTO_PLACE(place);
    bool found = place_find(root, path, &place) && place.status.st_mode;
    *status = place.status;
    return found;
}

int place_open_content(const struct place *place)
{
    AUTO_FREE char *target = S_ISLNK(place->status.st_mode) ? place_read_link(place) : NULL;
    struct error ignored;
    return target ? fd_from_memory(target, strlen(target), &ignored) : place_open(place, O_RDONLY);
}

char *status_stamp(const struct stat *status)
{
    return text_format("%o %llu %lld %lld.%09ld", status->st_mode, (unsigned long long)status->st_ino,
                       (long long)status->st_size, (long long)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

struct timespec place_birth(const struct place *place)
{
    struct statx status;
    if (statx(place->folder, place->name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return (struct timespec){0};
    return (struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

char *place_read_link(const struct place *place)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(place->folder, place->name, target, sizeof target);
    return length < 0 ? NULL : text_slice(target, (size_t)length);
}

bool place_list(const struct place *place, entry_visitor *visit, void *context)
{
    AUTO_CLOSE int fd = openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO(DIR) *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    fd_take(&fd);
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};
        if (path_is_dots(entry->d_name) ||
            (!status.st_mode && fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0))
            continue;
        if (!visit(context, entry->d_name, status.st_mode & S_IFMT, entry->d_ino))
            return false;
    }
    return errno == 0;
}

static bool add_name(void *names, const char *name, mode_t type, ino_t inode)
{
    (void)type, (void)inode;
    list_add(names, name);
    return true;
}

bool place_names(const struct place *place, struct list *names)
{
    bool listed = place_list(place, add_name, names);
    list_sort(names);
    return listed;
}

static char *temporary_name(void)
{
    return text_format(".sharness-%08x%08x", randombytes_random(), randombytes_random());
}

static int create(int folder, const char *name)
{
    return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int draft_new(int folder)
{
    int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    AUTO_FREE char *name = temporary_name();
    if ((fd = create(folder, name)) >= 0)
        unlinkat(folder, name, 0);
    return fd;
}

bool draft_copy(int to, int from, off_t start, off_t length)
{
    char block[64 * KIB];
    bool in_kernel = true;
    for (off_t at = start; length < 0 || at < start + length;) {
        off_t left = start + length - at;
        size_t wanted = length < 0 || left > (off_t)(1024 * MIB) ? 1024 * MIB : (size_t)left;
        ssize_t got = in_kernel ? copy_file_range(from, &(off_t){at}, to, NULL, wanted, 0) : -1;
        if (got < 0) {
            in_kernel = false;
            got = pread(from, block, wanted < sizeof block ? wanted : sizeof block, at);
            if (got < 0 || !fd_write_all(to, block, (size_t)got))
                return false;
        }
        if (got == 0)
            break;
        at += got;
    }
    return true;
}

bool draft_copy_sparse(int to, int from)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return false;
    if (status.st_blocks * 512 >= status.st_size)
        return draft_copy(to, from, 0, status.st_size);
    for (off_t start, end = 0; (start = lseek(from, end, SEEK_DATA)) >= 0;)
        if ((end = lseek(from, start, SEEK_HOLE)) < 0 || lseek(to, start, SEEK_SET) < 0 ||
            !draft_copy(to, from, start, end - start))
            return false;
    return errno == ENXIO && ftruncate(to, status.st_size) == 0;
}

/* Renames the temporary name onto the place if it is `ready`, and leaves nothing behind otherwise. */
static bool finish(const struct place *place, const char *temporary, bool ready)
{
    if (ready && renameat(place->folder, temporary, place->folder, place->name) == 0)
        return true;
    int cause = errno;
    unlinkat(place->folder, temporary, 0);
    return errno = cause, false;
}

bool draft_install(int draft, const struct place *place, mode_t mode, bool durable)
{
    AUTO_FREE char *name = temporary_name();
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", draft);
    bool ready = fchmod(draft, mode) == 0 && (!durable || fsync(draft) == 0);
    if (ready && linkat(AT_FDCWD, handle, place->folder, name, AT_SYMLINK_FOLLOW) < 0) {
        /* Not every file system can name a draft. */
        AUTO_CLOSE int copy = create(place->folder, name);
        ready = copy >= 0 && draft_copy_sparse(copy, draft) && fchmod(copy, mode) == 0 && (!durable || !fsync(copy));
    }
    return finish(place, name, ready) && (!durable || place_sync(place));
}

bool place_link(const struct place *place, const char *target)
{
    AUTO_FREE char *name = temporary_name();
    return finish(place, name, symlinkat(target, place->folder, name) == 0);
}

/* The C library's own way of not following a symlink uses a call that roles are not allowed. */
bool place_set_mode(const struct place *place, mode_t mode)
{
    AUTO_CLOSE int fd = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", fd);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (S_ISLNK(status.st_mode))
        return errno = EOPNOTSUPP, false;
    return fchmodat(AT_FDCWD, handle, mode, 0) == 0;
}

bool place_sync(const struct place *place)
{
    AUTO_CLOSE int folder = openat(place->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && (fsync(folder) == 0 || errno == EINVAL);
}
