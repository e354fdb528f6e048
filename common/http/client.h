/* JSON calls from one component to another. Each uses a connection of its own, so a restarted callee is found again. */
#pragma once

#include "http/dial.h"

struct call;

struct call_result {
    int status;          /* 0 if there was no reply */
    json_t *body;        /* NULL if it was not JSON */
    const char *message; /* for any status but 2xx: the callee's sentence, or why it was not reached */
};

/* The result is borrowed. The call is freed afterwards. */
typedef void call_done(const struct call_result *result, void *context);

/* `peer` and `body` (optional) are copied. `done` is called once, from the event loop, unless the call is cancelled. */
struct call *call_start(struct event_base *loop, const struct peer *peer, const char *method, const char *path,
                        const json_t *body, int seconds, call_done *done, void *context);
/* Accepts NULL. */
void call_cancel(struct call *call);

/* The same for a command-line program: waits, and returns a 2xx reply's JSON (null if it has none), or NULL. */
json_t *call_wait(const struct peer *peer, const char *method, const char *path, const json_t *body, int seconds,
                  struct error *error);
