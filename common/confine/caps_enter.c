/* What a sandbox itself does about its caps. Its parent makes the cgroup. */
#include "confine/caps.h"

#include "base/bounds.h"
#include "base/file.h"
#include "policy/policy.h"

#include <sys/resource.h>

#define LARGEST_MEMORY_MB (INT64_C(1) << 40) /* more than any machine, and no overflow as bytes */

void cgroup_close(struct cgroup *group)
{
    for (size_t i = 0; i < group->count; i++) {
        fd_close(&group->parents[i]);
        fd_close(&group->folders[i]);
    }
    while (group->entrance_count)
        fd_close(&group->entrances[--group->entrance_count]);
    group->count = 0;
}

int64_t caps_memory_bytes(const struct caps *caps)
{
    return (caps->memory_mb < LARGEST_MEMORY_MB ? caps->memory_mb : LARGEST_MEMORY_MB) * (int64_t)MIB;
}

static bool lower_limit(int resource, int64_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = (rlim_t)value < limit.rlim_max ? (rlim_t)value : limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

bool caps_enter(const struct caps *caps, struct error *error)
{
    for (size_t i = 0; i < caps->group.count || i < caps->group.entrance_count; i++)
        if (i >= caps->group.entrance_count || !fd_write_all(caps->group.entrances[i], "0", 1))
            return fail_errno(error, "cannot enter the sandbox's cgroup");
    if (caps->group.entrance_count)
        return true;
    /* RLIMIT_NPROC counts the sandbox's first process too. */
    if ((caps->memory_mb != NO_CAP && !lower_limit(RLIMIT_DATA, caps_memory_bytes(caps))) ||
        (caps->pids > 0 && !lower_limit(RLIMIT_NPROC, caps->pids + 1)))
        return fail_errno(error, "cannot set the sandbox's rlimits");
    return true;
}
