#include "launcher/foreground/caller.h"

#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { PIECE_BYTES = 256, PAGE_BYTES = 4096 };

/* Most paths are short, and no read crosses a page. */
bool caller_read(pid_t caller, uint64_t address, size_t size, char copy[PATH_MAX])
{
    for (size_t at = 0, wanted = size ? size : PATH_MAX, part; at < wanted; at += part) {
        uintptr_t start = (uintptr_t)address + at;
        part = MIN(MIN(wanted - at, PIECE_BYTES), PAGE_BYTES - start % PAGE_BYTES);
        const struct iovec theirs = {(void *)start, part}; /* NOLINT(performance-no-int-to-ptr) */
        if (process_vm_readv(caller, &(struct iovec){copy + at, part}, 1, &theirs, 1, 0) != (ssize_t)part)
            return false;
        if (!size && memchr(copy + at, '\0', part))
            return true;
    }
    return size;
}

char *caller_path(pid_t caller, int folder, const char *path)
{
    static const char *const own[][2] = {{"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}};
    for (size_t i = 0; i < COUNT(own); i++)
        if (text_starts(path, own[i][0]))
            return text_format("/proc/%d/%s%s", caller, own[i][1], path + strlen(own[i][0]));
    if (*path == '/')
        return text_copy(path);
    const char *slash = *path ? "/" : "";
    return folder == AT_FDCWD ? text_format("/proc/%d/cwd%s%s", caller, slash, path)
                              : text_format("/proc/%d/fd/%d%s%s", caller, folder, slash, path);
}

void caller_take_mask(pid_t caller)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", caller);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[128] = "";
    const char *line = read(fd, start, sizeof start - 1) > 0 ? strstr(start, "\nUmask:") : NULL;
    umask(line ? (mode_t)strtoul(line + strlen("\nUmask:"), NULL, 8) : 077);
}

bool caller_has_free_descriptor(pid_t caller)
{
    struct rlimit most = {0};
    bool has_one = prlimit(caller, RLIMIT_NOFILE, NULL, &most) < 0;
    for (rlim_t fd = most.rlim_cur; !has_one && fd-- > 0;) {
        AUTO_FREE char *path = text_format("/proc/%d/fd/%ju", caller, (uintmax_t)fd);
        has_one = lstat(path, &(struct stat){0}) < 0;
    }
    return has_one;
}
