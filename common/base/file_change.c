/* The half of file.h that makes, replaces and removes. */
#include "base/file.h"

#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

bool file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *error)
{
    AUTO_FREE char *temporary = text_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "%s: cannot be written", path);
    if (!fd_write_all(fd, data, length) || fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(temporary, path) < 0) {
        error_set_errno(error, "%s: cannot be written", path);
        unlink(temporary);
        return false;
    }
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && fsync(folder) == 0) || fail_errno(error, "%s: cannot be flushed to disk", parent);
}

bool folder_make(const char *path, mode_t mode, struct error *error)
{
    if (mkdir(path, mode) == 0 || path_is_folder(path))
        return true;
    AUTO_FREE char *partial = text_format("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return fail_errno(error, "%s: cannot be created", partial);
        *slash = '/';
    }
    return path_is_folder(path) || fail(error, "%s: is not a folder", path);
}

enum { DEEPEST_REMOVAL = 64 };

struct removal {
    int top;
    unsigned long lifted; /* how many folders were moved up to `top` */
};

/* Recursive: at most DEEPEST_REMOVAL levels. A sandbox can nest deeper, so such a folder is lifted for a later pass. */
static bool remove_entry(int folder, const char *name, struct removal *removal, int depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) < 0 ||
        status.stx_attributes & STATX_ATTR_MOUNT_ROOT ||
        (fchmodat(folder, name, 0700, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT))
        return false;
    if (depth == DEEPEST_REMOVAL) {
        AUTO_FREE char *lifted = text_format(".lifted-%d-%lu", getpid(), removal->lifted);
        removal->lifted += renameat(folder, name, removal->top, lifted) == 0;
        return false;
    }
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    fd_take(&fd);
    removal->top = depth ? removal->top : dirfd(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        if (!path_is_dots(entry->d_name))
            remove_entry(dirfd(listing), entry->d_name, removal, depth + 1);
    closedir(listing);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool tree_remove(int folder, const char *name)
{
    for (struct removal removal = {0};;) {
        unsigned long before = removal.lifted;
        if (remove_entry(folder, name, &removal, 0))
            return true;
        if (removal.lifted == before)
            return false;
    }
}

void fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int fd_from_memory(const void *data, size_t length, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("sharness", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || !fd_write_all(fd, data, length) || lseek(fd, 0, SEEK_SET) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0) {
        error_set_errno(error, "cannot make a file in memory");
        return -1;
    }
    return fd_take(&fd);
}
