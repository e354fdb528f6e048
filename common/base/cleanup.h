/* Ownership follows scope: a variable marked here is released when its block ends. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* CLEANUP(buffer_free) struct buffer text = {0}; */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* DEFINE_AUTO(X509, X509_free) makes `AUTO(X509) *certificate = ...;` free itself unless it is NULL. */
#define DEFINE_AUTO(type, release)                                                                                     \
    __attribute__((unused)) static inline void release_##type(__typeof__(type) **pointer)                              \
    {                                                                                                                  \
        if (*pointer)                                                                                                  \
            release(*pointer);                                                                                         \
    }
#define AUTO(type) CLEANUP(release_##type) type

static inline void release_memory(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE CLEANUP(release_memory)

/* Closes *fd unless it is negative, sets it to -1, and keeps errno. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
#define AUTO_CLOSE CLEANUP(fd_close)

/* Move ownership out of a scoped variable. */
#define TAKE(pointer)                                                                                                  \
    ({                                                                                                                 \
        __typeof__(pointer) taken_ = (pointer);                                                                        \
        (pointer) = NULL;                                                                                              \
        taken_;                                                                                                        \
    })

static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
