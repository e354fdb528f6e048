#include "base/file.h"

#include "base/bounds.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

bool fd_read_all(int fd, size_t limit, struct buffer *content, struct error *error)
{
    char block[16 * KIB];
    for (size_t total = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (got < 0)
            return fail_errno(error, "cannot be read");
        total += (size_t)got;
        if (total > limit || !buffer_append(content, block, (size_t)got)) {
            errno = EFBIG;
            return fail(error, "is larger than the limit of %zu bytes", limit);
        }
        if (got == 0)
            return true;
    }
}

bool fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else
            return false;
    }
    return true;
}

int file_open(const char *path, struct error *error)
{
    uint64_t passed;
    int fd;
    if (text_starts(path, "fd:") && text_to_number(path + 3, INT_MAX, &passed))
        fd = fcntl((int)passed, F_SETFD, FD_CLOEXEC) < 0 ? -1 : (int)passed;
    else
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        error_set_errno(error, "%s: cannot be opened", path);
    return fd;
}

bool file_read(const char *path, size_t limit, struct buffer *content, struct error *error)
{
    AUTO_CLOSE int fd = file_open(path, error);
    return fd >= 0 && (fd_read_all(fd, limit, content, error) || fail_within(error, "%s", path));
}

bool file_poke(int folder, const char *name, const char *text)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}
