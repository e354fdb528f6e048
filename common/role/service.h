/* A confined role's life: keys, ready, serve, reload, drain. */
#pragma once

#include "role/role.h"

/* Takes over the listener, which is -1 for the bridge. Returns the exit status. */
int service_run(struct role *role, int listener, int keeper);
