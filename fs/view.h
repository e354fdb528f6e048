/* The app's FUSE view of the workspace. */
#pragma once

#include "workspace/gate.h"

#include <event2/event.h>

struct fuse_view;

/* Serves the mounted `device` (taken over) from the loop. NULL on failure. */
struct fuse_view *view_start(struct gate *gate, int device, struct event_base *loop, struct error *error);
/* Accepts NULL. */
void view_stop(struct fuse_view *view);
