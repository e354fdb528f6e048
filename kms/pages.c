#include "kms/pages.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static unsigned char *map_secret(size_t length)
{
    AUTO_CLOSE int fd = (int)syscall(SYS_memfd_secret, O_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)length) < 0)
        return NULL;
    unsigned char *mapped = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    /* A page may be refused only when it is first touched. That is an error for a system call, but SIGBUS for us,
     * and for glibc's getrandom, which runs in the vDSO from 2.41. */
    for (size_t offset = 0; offset < length; offset += (size_t)getpagesize())
        if (syscall(SYS_getrandom, mapped + offset, 1, 0) != 1) {
            munmap(mapped, length);
            errno = ENOMEM;
            return NULL;
        }
    return mapped;
}

void pages_set(struct pages *pages, const void *data, size_t length)
{
    static bool has_said;
    pages_free(pages);
    *pages = (struct pages){.bytes = map_secret(length), .length = length};
    if (!pages->bytes) {
        if (!has_said)
            say("memfd_secret cannot be used (%s), so secrets rest in guarded memory, locked as far as `ulimit -l` "
                "allows, which root can read",
                strerror(errno));
        has_said = true;
        pages->fallback = secret_new(length);
        pages->bytes = secret_bytes(pages->fallback);
    }
    memcpy(pages->bytes, data, length);
}

void pages_free(struct pages *pages)
{
    if (pages->bytes && !pages->fallback) {
        sodium_memzero(pages->bytes, pages->length);
        munmap(pages->bytes, pages->length);
    }
    secret_free(pages->fallback);
    *pages = (struct pages){0};
}

const char *pages_kind(const struct pages *pages)
{
    return pages->fallback ? "locked" : "memfd_secret";
}
