/*
 * A confined role's life: keys, ready, serve, reload, drain.
 *
 * A role that drains stops accepting. Each connection ends with its next reply, or after a second of idleness. A bridge
 * that drains asks its callees for the same with POST /v0/leaving. A reload leaves open connections alone. A role whose
 * certificate is due writes an "expiry" line at its start, at each reload and every four hours.
 */
#pragma once

#include "role/role.h"

/* Sockets that were opened before confinement. The bridge has no `listener`, and `health` is optional: then -1. */
struct service_sockets {
    int listener, health, keeper;
};

/* Takes over the two listeners. Returns the exit status. */
int service_run(struct role *role, struct service_sockets sockets);
