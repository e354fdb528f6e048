/* Connects to another role, and waits out its restart. Nothing is sent before the handshake, so trying again is safe.
 */
#pragma once

#include "http/stream.h"
#include "io/socket.h"
#include "tls/mutual.h"

struct peer {
    struct mutual *mutual; /* borrowed; NULL for a plain connection */
    enum role_id role;
    struct endpoint endpoint;
    int wait_seconds; /* for how long a dial tries again; 0 for one attempt */
    bool resumes;     /* see resumption.h */
};

/* One attempt: a stream whose handshake is under way, or NULL. `label` is as in mutual_connect. */
struct stream *peer_connect(struct event_base *loop, const struct peer *peer, const char *label, struct error *error);

struct dial;

/* Takes over the stream, which has no watcher and no deadline. If it is NULL, `failure` says why. */
typedef void dial_done(struct stream *stream, const char *failure, void *context);

/*
 * `peer` and `label` are borrowed. `seconds` (0 for no end) bounds the one attempt to a peer without `wait_seconds`.
 * `done` is called once, from the event loop, unless the dial is cancelled. The dial is freed afterwards.
 */
struct dial *dial_start(struct event_base *loop, const struct peer *peer, const char *label, int seconds,
                        dial_done *done, void *context);
/* Accepts NULL. */
void dial_cancel(struct dial *dial);
