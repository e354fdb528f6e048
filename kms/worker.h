/* Slow work on a thread of its own, so that the event loop goes on answering. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <sys/queue.h>

#define LIMIT_WORKERS 4

/* A zeroed set is empty. */
struct workers {
    LIST_HEAD(, worker) running;
    size_t count;
};

/* `work` runs on the thread and must touch nothing that the loop changes. `done` follows from the event loop. */
MUST_CHECK bool worker_start(struct workers *workers, struct event_base *loop, void (*work)(void *context),
                             void (*done)(void *context), void *context, struct error *error);
/* Waits for every thread, and calls its `done`. */
void workers_finish(struct workers *workers);
