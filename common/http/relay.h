/* The work of a bridge: plain connections from a sandbox, carried unread to a role over mutual TLS. */
#pragma once

#include "base/refusal.h"
#include "http/client.h"

struct relay;

/* Takes over the listener. `peer` and `label` (optional; see mutual_connect) are copied. */
struct relay *relay_new(struct event_base *loop, int listener, const struct peer *peer, const char *label);
/* The same to a plain endpoint, for a granted or published port. */
struct relay *relay_new_plain(struct event_base *loop, int listener, const struct endpoint *endpoint);
/* Is told of each connection beyond LIMIT_CONNECTIONS_PER_CALLER. Unless the relay is plain, its caller is told too. */
void relay_on_full(struct relay *relay, void (*tell)(void *context, const struct refusal *refusal), void *context);
/*
 * For a relay to net, after relay_on_full. It takes over a name server's socket, and the listener to which the names'
 * addresses are diverted. Each connection to that becomes a tunnel to the name and port that the client dialled.
 */
void relay_serve_names(struct relay *relay, int queries, int listener);
/* Closes the listeners alone. */
void relay_drain(struct relay *relay);
/* Those whose client may still be sent something. */
size_t relay_connections(const struct relay *relay);
/* Closes the listener and its connections. Accepts NULL. */
void relay_free(struct relay *relay);
