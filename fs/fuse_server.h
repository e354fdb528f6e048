/* The app's FUSE view of the workspace. */
#pragma once

#include "files/gate.h"

#include <event2/event.h>

struct fuse_server;

/* Serves the mounted `device` (taken over) from the loop. NULL on failure. */
struct fuse_server *fuse_server_start(struct gate *gate, int device, struct event_base *loop, struct error *error);
/* Accepts NULL. */
void fuse_server_stop(struct fuse_server *server);
