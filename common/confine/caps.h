/* Memory and process caps: a cgroup beneath the caller's own where there is one to be had, else rlimits. */
#pragma once

#include "confine/account.h"

/* One cgroup, in version 1's two hierarchies or in the unified one. A zeroed one is "none". */
struct cgroup {
    size_t count; /* 0, 1 (unified) or 2 (memory, then pids) */
    int parents[2], folders[2];
    char name[32];
    size_t entrance_count;
    int entrances[2]; /* opened by caps_prepare, since the sandbox's uid could not open them */
};

/* Makes a group beneath `parent`, or with NULL beneath the caller's own. False if that cannot be done here. */
bool cgroup_make(const struct cgroup *parent, struct cgroup *group);
/* Lets the account make and remove groups beneath this one, which must then hold no process itself. */
MUST_CHECK bool cgroup_delegate(const struct cgroup *group, const struct account *account);
/* Closes the descriptors. cgroup_remove also removes the group, if no process is left in it. */
void cgroup_close(struct cgroup *group);
void cgroup_remove(struct cgroup *group);
/* Removes the empty groups beneath the caller's own whose makers have ended. */
void cgroup_sweep(void);
/* For this folder: the caller's own group, the sweep beneath one folder, and what a parent group must enable. */
MUST_CHECK bool cgroup_open_own(struct cgroup *own);
void cgroup_sweep_folder(int folder);
#define CGROUP_CONTROLLERS "+memory +pids"

struct caps {
    int64_t memory_mb, pids; /* or NO_CAP */
    struct cgroup group;
};

/* Whether there is anything to count. A `pids` of 0 is seccomp's job. */
bool caps_wanted(const struct caps *caps);
int64_t caps_memory_bytes(const struct caps *caps);
/* Makes the cgroup and sets its limits. False means that caps_enter will use rlimits. */
bool caps_prepare(struct caps *caps, const struct cgroup *parent);
/* Puts the calling process, which has one thread, under the caps. Of the group it needs only the entrances. */
MUST_CHECK bool caps_enter(const struct caps *caps, struct error *error);
/* "max_memory_mb" or "max_pids" if the cgroup has enforced that cap, else NULL. */
const char *caps_exceeded(const struct caps *caps);

/* Begins a warning that would be the same in every session here. */
#define ABOUT_THIS_MACHINE "on this machine, "
#define CAPS_RLIMIT_NOTICE                                                                                             \
    ABOUT_THIS_MACHINE                                                                                                 \
    "no cgroup can be made, so caps are rlimits: max_memory_mb counts each process's private memory alone"
