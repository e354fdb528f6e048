#include "cli/doctor/attempt.h"

#include "base/bounds.h"
#include "base/error.h"
#include "base/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

static bool try_read(const char *path)
{
    char byte;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &byte, 1) == 1;
}

/* A file with no name, or failing that one that is removed at once, so that not even a kill leaves anything. */
static bool try_write(const char *folder)
{
    AUTO_FREE char *path = text_format("%s/.sharness-hello-XXXXXX", folder);
    AUTO_CLOSE int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0 && (fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return fd >= 0 && write(fd, "x", 1) == 1;
}

static bool try_connect(uint64_t port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static bool try_allocate(uint64_t megabytes)
{
    errno = ENOMEM;
    if (megabytes > SIZE_MAX / MIB)
        return false;
    volatile char *memory = mmap(NULL, megabytes * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; memory != MAP_FAILED && at < megabytes * MIB; at += 4 * KIB)
        memory[at] = 1;
    return memory != MAP_FAILED;
}

int attempt_run(const char *action, const char *target)
{
    uint64_t number = 0;
    bool numeric = text_to_number(target, UINT16_MAX, &number), done;
    if (text_equal(action, "read"))
        done = try_read(target);
    else if (text_equal(action, "write"))
        done = try_write(target);
    else if (text_equal(action, "connect") && numeric)
        done = try_connect(number);
    else if (text_equal(action, "allocate") && numeric)
        done = try_allocate(number);
    else
        return say("there is no attempt '%s %s'", action, target), EXIT_USAGE;
    if (!done)
        say("%s", strerror(errno));
    return done ? ATTEMPT_SUCCEEDED : ATTEMPT_REFUSED;
}
