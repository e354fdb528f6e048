/* A confined role's life: keys, ready, serve, reload, drain. */
#pragma once

#include "role/role.h"

/* Sockets that were opened before confinement. The bridge has no `listener`, and `health` is optional: then -1. */
struct service_sockets {
    int listener, health, keeper;
};

/* Takes over the two listeners. Returns the exit status. */
int service_run(struct role *role, struct service_sockets sockets);
