/* Starts the syncer; see sync.h. */
#pragma once

#include "workspace/mounts.h"

struct syncer_plan {
    const struct mounts *mounts;
    int lifeline, mounter, watcher; /* its ends of three sockets */
    size_t most_watches;
};

/* Returns its pid, or -1. It ends once nobody holds the lifeline, or the mounter has gone, and its work is done. */
pid_t syncer_start(const struct syncer_plan *plan, struct error *error);
