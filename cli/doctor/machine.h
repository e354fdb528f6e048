/* What this machine lets a process do before any policy: the facts behind `probe` and `doctor`. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct machine {
    uint64_t capabilities; /* effective */
    bool no_new_privs, has_seccomp, seccomp_filtered;
    int landlock_abi;
    bool memfd_secret;
    bool namespaces;
    struct error namespace_refusal;
    int cgroup_version; /* 0 if none is mounted */
    bool cgroup_usable;
    int fuse_errno; /* 0 if /dev/fuse opens */
};

/* Each fact is found by trying it. Nothing is left behind. */
void machine_examine(struct machine *machine);
/* Whether a kernel setting under /proc/sys exists and has this value. */
bool machine_setting_is(const char *name, const char *value);
