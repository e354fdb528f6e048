/* Accepts connections on the event loop, and rests a moment when descriptors run out. */
#pragma once

#include "base/refusal.h"

#include <event2/event.h>

struct acceptor;

/* Takes over the listener. `on_connection` takes over each non-blocking socket. */
struct acceptor *acceptor_new(struct event_base *loop, int listener, void (*on_connection)(int fd, void *context),
                              void *context);
/* Closes the listener. Accepts NULL. */
void acceptor_free(struct acceptor *acceptor);

/* For a connection beyond LIMIT_CONNECTIONS_PER_CALLER. */
extern const struct refusal too_many_connections;
