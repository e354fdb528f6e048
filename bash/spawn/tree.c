#include "bash/spawn/tree.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

DEFINE_AUTO(DIR, closedir)

struct process {
    pid_t pid, parent;
    size_t threads;
    bool is_zombie;
};

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum { FIELD_STATE, FIELD_PARENT, FIELD_THREADS = 17 };

static bool read_process(int proc, const char *name, struct process *process)
{
    char path[sizeof(struct dirent) + sizeof "/stat"], text[1024] = "";
    snprintf(path, sizeof path, "%s/stat", name);
    AUTO_CLOSE int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    /* The process chooses its name, so only the last bracket ends it. */
    char *rest = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!rest || !rest[1])
        return false;
    rest += 2;
    *process = (struct process){.pid = (pid_t)strtol(name, NULL, 10), .is_zombie = *rest == 'Z'};
    for (int field = FIELD_STATE; rest && field <= FIELD_THREADS; field++) {
        long number = strtol(strsep(&rest, " "), NULL, 10);
        if (field == FIELD_PARENT)
            process->parent = (pid_t)number;
        process->threads = (size_t)number;
    }
    return true;
}

static bool is_among(pid_t pid, const pid_t *pids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

/* Returns how many descendants lie at the start of *found, which the caller frees. */
static size_t find_descendants(const pid_t *spared, size_t spared_count, struct process **found)
{
    AUTO(DIR) *listing = opendir("/proc");
    struct process *all = NULL, process;
    size_t count = 0, kept = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9' &&
            read_process(dirfd(listing), entry->d_name, &process) && !is_among(process.pid, spared, spared_count)) {
            all = array_grow(all, count, sizeof *all);
            all[count++] = process;
        }
    /* Breadth first: the children of each one found are swapped to the front. */
    for (size_t visited = 0; visited <= kept; visited++) {
        pid_t parent = visited ? all[visited - 1].pid : getpid();
        for (size_t i = kept; i < count; i++)
            if (all[i].parent == parent) {
                process = all[i];
                all[i] = all[kept];
                all[kept++] = process;
            }
    }
    *found = all;
    return kept;
}

size_t tree_kill(const pid_t *spared, size_t spared_count)
{
    AUTO_FREE struct process *found = NULL;
    size_t count = find_descendants(spared, spared_count, &found), alive = 0;
    for (size_t i = 0; i < count; i++) {
        kill(found[i].pid, SIGKILL);
        alive += !found[i].is_zombie;
    }
    return alive;
}

void tree_end(pid_t watched, int *wait_status)
{
    for (;;) {
        int status;
        pid_t ended;
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
            if (ended == watched)
                *wait_status = status;
        if (ended < 0)
            return;
        /* For pid 1 every other process is a descendant, and the kernel reaches them all in one step. */
        if (getpid() == 1)
            kill(-1, SIGKILL);
        else
            tree_kill(NULL, 0);
        poll(NULL, 0, 1);
    }
}

/* A count reads every process, and each running command makes one ten times a second. This reads one line. */
static bool may_have_passed(uint64_t limit)
{
    static long counted_at; /* the newest pid at the last call */
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    /* It ends "RUNNING/THREADS NEWEST": the machine's threads, and this pid namespace's newest pid. */
    char *rest = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strchr(text, '/') : NULL;
    if (!rest)
        return true;
    size_t threads = strtoul(rest + 1, &rest, 10);
    long newest = strtol(rest, NULL, 10), before = counted_at;
    counted_at = newest;
    return threads > limit && newest != before;
}

bool tree_has_passed(uint64_t limit)
{
    if (!may_have_passed(limit))
        return false;
    AUTO_FREE struct process *found = NULL;
    size_t count = find_descendants(NULL, 0, &found), threads = 0;
    for (size_t i = 0; i < count; i++)
        threads += found[i].threads;
    return threads > limit;
}
