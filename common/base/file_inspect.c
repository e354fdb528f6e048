/* Looks at files: their kind, their first bytes and their times. */
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

bool path_is_dots(const char *name)
{
    return text_equal(name, ".") || text_equal(name, "..");
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *fd_path(int fd)
{
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", fd);
    char real[PATH_MAX];
    ssize_t length = readlink(handle, real, sizeof real);
    return length > 0 ? text_slice(real, (size_t)length) : NULL;
}

bool fd_starts_with(int fd, int start)
{
    char first[32 * 1024], second[sizeof first];
    ssize_t got;
    for (off_t at = 0; (got = pread(start, first, sizeof first, at)) > 0; at += got)
        if (pread(fd, second, (size_t)got, at) != got || memcmp(first, second, (size_t)got) != 0)
            return false;
    return got == 0;
}

struct timespec clock_of_files(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now;
}

bool time_is_before(struct timespec left, struct timespec right)
{
    return left.tv_sec < right.tv_sec || (left.tv_sec == right.tv_sec && left.tv_nsec < right.tv_nsec);
}

bool fd_read_exact(int fd, void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        errno = 0;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, length - done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}
