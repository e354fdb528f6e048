/* For a role on its own: the process that makes and keeps the workspace's covers, as a session's launcher does. */
#pragma once

#include "bash/server/site.h"

/*
 * Moves the caller into that process's namespaces and sets the site's workspace source and extras. Returns a socket,
 * or -1. The process ends if a cover no longer holds, and takes the covers away once every copy of the socket is
 * closed.
 */
int covers_start(const struct role *role, struct site *site, struct error *error);
