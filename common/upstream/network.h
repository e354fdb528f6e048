/*
 * Follows a change of network. A mount would keep showing a resolv.conf that the host has replaced, so the role has
 * copies of the resolver's files, which it brings up to date through its keeper. Where those stay the same,
 * the machine still loses the address that it dialled from.
 *
 * After either, no earlier lookup or connection is reused. Under --outer-sandbox the container's files are read as they
 * are.
 */
#pragma once

#include "role/role.h"

#include <sys/stat.h>

struct network {
    const struct role *role;
    struct stat copied[VIEW_RESOLVER_FILES]; /* the host's files as they were; zeroed for a missing one */
    int64_t checked_ms, changed_ms;          /* on the monotonic clock; or 0 */
    struct list own_addresses;               /* that connections have had since the last was lost */
};

/* Unconfined: puts the copies in the role's view. */
void network_prepare(struct network *network, struct role *role);
/* Call it before a lookup. Returns the seconds since the last change, or -1 if there has been none. */
long network_follow(struct network *network);
