#include "role/state.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define COUNT_HEADING "sharness count 1 "
#define COUNT_FORMAT COUNT_HEADING "%020" PRIu64 "\n"

/* A role that has just been killed may hold its lock for a moment more. */
enum { LOCK_TRIES = 20, LOCK_PAUSE_MS = 50 };

int state_file_open(const char *folder, const char *name, const char *first, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    /* It gets its name once it is whole, so that a full disk or a kill leaves nothing that looks damaged. */
    AUTO_FREE char *draft = text_format("%s.new", path);
    AUTO_CLOSE int parent = !mkdir(folder, 0700) || errno == EEXIST ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    bool is_there = parent >= 0 && access(path, F_OK) == 0;
    AUTO_CLOSE int made = parent < 0 || is_there ? -1 : open(draft, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    is_there |= made >= 0 && fd_write_all(made, first, strlen(first)) && !fsync(made) &&
                !renameat2(parent, path_name(draft), parent, name, RENAME_NOREPLACE) && !fsync(parent);
    AUTO_CLOSE int fd = is_there ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    for (int tries = 1; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0; tries++)
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES || poll(NULL, 0, LOCK_PAUSE_MS) < 0)
            fd_close(&fd);
    if (fd < 0 && errno == EWOULDBLOCK)
        error_set(error, "--state: another replica is using %s, and only one can run", path);
    else if (fd < 0)
        error_set_errno(error, "--state: %s cannot be used", path);
    return fd_take(&fd);
}

int count_open(const char *folder, const char *name, uint64_t *count, struct error *error)
{
    AUTO_FREE char *zero = text_format(COUNT_FORMAT, UINT64_C(0));
    AUTO_CLOSE int fd = state_file_open(folder, name, zero, error);
    char line[64] = "";
    if (fd < 0)
        return -1;
    ssize_t length = pread(fd, line, sizeof line - 1, 0);
    line[strlen(zero) - 1] = '\0';
    if (length == (ssize_t)strlen(zero) && text_starts(line, COUNT_HEADING) &&
        text_to_number(line + strlen(COUNT_HEADING), INT64_MAX, count))
        return fd_take(&fd);
    error_set(error, "--state: %s/%s is damaged, or not a count of version 1. Removing it counts from 0", folder, name);
    return -1;
}

bool count_save(int fd, uint64_t count, struct error *error)
{
    AUTO_FREE char *line = text_format(COUNT_FORMAT, count);
    return fd < 0 || (pwrite(fd, line, strlen(line), 0) == (ssize_t)strlen(line) && fdatasync(fd) == 0) ||
           fail_errno(error, "the count cannot be saved in --state");
}
