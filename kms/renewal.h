/*
 * Keeps a secret with refresh_s young. Its renewer, outside the sandbox, runs the person's command for each byte that
 * kms sends it, and answers with one message: a struct error's text, and a pipe that holds the output if all went well.
 *
 * A request gets a value under half of refresh_s old as it is. From then on the command runs in the background. From
 * refresh_s, or with no value, the request waits for it, unless its last run took over 20 s. A run fails by its status,
 * by an unusable value, or after 60 s, when its process group is killed. The first failure in a row and the recovery
 * are said; later requests try again after a pause that grows from 1 s to 30 s. A renewal is not a use.
 */
#pragma once

#include "kms/store.h"

#include <event2/event.h>
#include <sys/queue.h>

/* A zeroed one is not waiting. */
struct renewal_wait {
    LIST_ENTRY(renewal_wait) link;
    void (*resume)(void *context);
    void *context;
};

/* What the schedule goes by. The times are the wall clock's, the one clock that counts every kind of sleep. */
struct freshness {
    time_t taken, retry; /* when the value's command began; before when a failed one is not run again */
    int64_t refresh_s;
    bool is_running, is_slow;
};

struct renewal_step {
    bool runs, waits; /* the command is to be started; the request is to wait for it */
};

/* Pure. */
struct renewal_step renewal_decide(const struct freshness *freshness, time_t now);

/* Sets slot->renewal, and takes over the socket to the renewer. */
void renewal_start(struct store *store, struct slot *slot, struct event_base *loop, int renewer);
/* For a request that may have the secret. If this is true, wait->resume is called later, within a bounded time. */
bool renewal_delays(struct renewal *renewal, struct renewal_wait *wait);
void renewal_leave(struct renewal_wait *wait);
/* For how many of `seconds` a caller may keep the value. */
int renewal_keep_seconds(const struct renewal *renewal, int seconds);
/* Does nothing for a slot that is not renewed. `why` (optional) is logged and said. */
void renewal_end(struct slot *slot, const char *why);
