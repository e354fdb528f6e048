#include "confine/caps.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/policy.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PREFIX "sharness-"
#define LEAF "sharness.self" /* in the unified hierarchy a group holds processes or limited groups, never both */
#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define LARGEST_PIDS INT64_C(4194304) /* the kernel's PID_MAX_LIMIT */

static char *read_control(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    struct error ignored;
    return fd >= 0 && fd_read_all(fd, MIB, &text, &ignored) ? buffer_take(&text) : text_copy("");
}

/* The caller's group in one controller's hierarchy, or with "" in the unified one. */
static int open_own(const char *controller)
{
    AUTO_FREE char *groups = read_control(AT_FDCWD, "/proc/self/cgroup");
    AUTO_FREE char *mark = text_format(":%s:/", controller);
    const char *found = strstr(groups, mark);
    if (!found)
        return -1;
    found += strlen(mark);
    AUTO_FREE char *path = text_format("/sys/fs/cgroup/%s/%.*s", controller, (int)strcspn(found, "\n"), found);
    if (text_ends(path, "/" LEAF))
        path[strlen(path) - strlen(LEAF)] = '\0';
    return open(path, FOLDER);
}

bool cgroup_open_own(struct cgroup *own)
{
    *own = (struct cgroup){.count = 2, .parents = {-1, -1}, .folders = {open_own("memory"), open_own("pids")}};
    if (own->folders[0] >= 0 && own->folders[1] >= 0)
        return true;
    cgroup_close(own);
    *own = (struct cgroup){.count = 1, .parents = {-1, -1}, .folders = {open_own(""), -1}};
    return own->folders[0] >= 0;
}

static bool is_self_or_child(const char *member)
{
    uint64_t pid;
    return text_to_number(member, INT32_MAX, &pid) &&
           ((pid_t)pid == getpid() || waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0);
}

/* Works in a group that was delegated to this process and its children, as `systemd-run --user --scope -p Delegate=yes`
 * does. */
static bool enable_controllers(int folder)
{
    if (file_poke(folder, "cgroup.subtree_control", CGROUP_CONTROLLERS))
        return true;
    if (errno != EBUSY)
        return false;
    AUTO_FREE char *text = read_control(folder, "cgroup.procs");
    AUTO_LIST members = {0};
    list_split(&members, text, '\n');
    for (size_t i = 0; i < members.count; i++)
        if (!is_self_or_child(members.items[i]))
            return false;
    if (mkdirat(folder, LEAF, 0755) < 0 && errno != EEXIST)
        return false;
    for (size_t i = 0; i < members.count; i++)
        if (!file_poke(folder, LEAF "/cgroup.procs", members.items[i]))
            return false;
    return file_poke(folder, "cgroup.subtree_control", CGROUP_CONTROLLERS);
}

/* The maker's lock on a group tells a sweep that it is in use. A sweep may get in before the lock, hence the loop. */
static int make_locked(int parent, const char *name)
{
    for (int attempt = 0; attempt < 8 && mkdirat(parent, name, 0755) == 0; attempt++) {
        AUTO_CLOSE int folder = openat(parent, name, FOLDER);
        if (folder >= 0 && flock(folder, LOCK_EX) == 0 && faccessat(parent, name, F_OK, AT_EACCESS) == 0)
            return fd_take(&folder);
    }
    return -1;
}

bool cgroup_make(const struct cgroup *parent, struct cgroup *group)
{
    CLEANUP(cgroup_close) struct cgroup own = {0};
    *group = (struct cgroup){0};
    if (!parent && (!cgroup_open_own(&own) || (own.count == 1 && !enable_controllers(own.folders[0]))))
        return false;
    parent = parent ? parent : &own;
    snprintf(group->name, sizeof group->name, PREFIX "%08x%08x", randombytes_random(), randombytes_random());
    for (size_t i = 0; i < parent->count; i++) {
        group->parents[i] = fcntl(parent->folders[i], F_DUPFD_CLOEXEC, 0);
        group->folders[i] = make_locked(parent->folders[i], group->name);
        group->count++;
        if (group->folders[i] < 0) {
            cgroup_remove(group);
            return false;
        }
    }
    return group->count > 0;
}

/* Recursive: as deep as groups are nested, which is twice. */
void cgroup_sweep_folder(int folder)
{
    DIR *listing = fdopendir(openat(folder, ".", FOLDER));
    for (const struct dirent *child; listing && (child = readdir(listing));) {
        AUTO_CLOSE int group = text_starts(child->d_name, PREFIX) ? openat(folder, child->d_name, FOLDER) : -1;
        if (group >= 0 && flock(group, LOCK_EX | LOCK_NB) == 0) {
            cgroup_sweep_folder(group);
            unlinkat(folder, child->d_name, AT_REMOVEDIR);
        }
    }
    if (listing)
        closedir(listing);
}

void cgroup_remove(struct cgroup *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (unlinkat(group->parents[i], group->name, AT_REMOVEDIR) < 0 && group->folders[i] >= 0) {
            cgroup_sweep_folder(group->folders[i]);
            unlinkat(group->parents[i], group->name, AT_REMOVEDIR);
        }
    cgroup_close(group);
}

bool caps_wanted(const struct caps *caps)
{
    return caps->memory_mb != NO_CAP || caps->pids > 0;
}

static bool limit_memory(const struct cgroup *group, int64_t bytes)
{
    AUTO_FREE char *text = text_format("%" PRId64, bytes);
    int folder = group->folders[0];
    /* Swap counts too. Its file is absent where the kernel does not account for swap. */
    if (group->count == 1)
        return file_poke(folder, "memory.max", text) && (file_poke(folder, "memory.swap.max", "0") || errno == ENOENT);
    return file_poke(folder, "memory.limit_in_bytes", text) &&
           (file_poke(folder, "memory.memsw.limit_in_bytes", text) || file_poke(folder, "memory.swappiness", "0"));
}

/* Moving one thread, by `tasks`, avoids a kernel-wide lock that costs milliseconds. */
static bool open_entrances(struct cgroup *group)
{
    for (size_t i = 0; i < group->count; i++) {
        int fd = openat(group->folders[i], group->count == 1 ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return false;
        group->entrances[group->entrance_count++] = fd;
    }
    return true;
}

bool caps_prepare(struct caps *caps, const struct cgroup *parent)
{
    if (!caps_wanted(caps))
        return true;
    if (!cgroup_make(parent, &caps->group))
        return false;
    AUTO_FREE char *pids = text_format("%" PRId64, caps->pids < LARGEST_PIDS ? caps->pids : LARGEST_PIDS);
    if (open_entrances(&caps->group) &&
        (caps->memory_mb == NO_CAP || limit_memory(&caps->group, caps_memory_bytes(caps))) &&
        (caps->pids <= 0 || file_poke(caps->group.folders[caps->group.count - 1], "pids.max", pids)))
        return true;
    cgroup_remove(&caps->group);
    return false;
}

static bool counted(int folder, const char *file, const char *counter)
{
    AUTO_FREE char *text = read_control(folder, file);
    const char *found = strstr(text, counter);
    return found && found[strlen(counter)] != '0';
}

const char *caps_exceeded(const struct caps *caps)
{
    const struct cgroup *group = &caps->group;
    if (group->count &&
        counted(group->folders[0], group->count == 1 ? "memory.events" : "memory.oom_control", "oom_kill "))
        return "max_memory_mb";
    return group->count && counted(group->folders[group->count - 1], "pids.events", "max ") ? "max_pids" : NULL;
}
