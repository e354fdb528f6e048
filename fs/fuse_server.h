/*
 * The app's FUSE view of the workspace.
 *
 * Nothing is cached, so changes by commands and by the person are seen at once. fstat fails on an open file that has
 * been removed.
 */
#pragma once

#include "files/gate.h"

#include <event2/event.h>

struct fuse_server;

/* Serves the mounted `device` (taken over) from the loop. NULL on failure. */
struct fuse_server *fuse_server_start(struct gate *gate, int device, struct event_base *loop, struct error *error);
/* Accepts NULL. */
void fuse_server_stop(struct fuse_server *server);
