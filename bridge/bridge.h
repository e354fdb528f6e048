/* The parts of sharness.bridge beside the plain relays. */
#pragma once

#include "http/client.h"

/* The shell client's socket. It keeps connections to sharness.bash for the next command, which saves a handshake. */
struct shell_pool;

/* Takes over the listener. `peer` is borrowed. */
struct shell_pool *shell_pool_new(struct event_base *loop, int listener, const struct peer *peer);
/* Closes the listener alone. */
void shell_pool_drain(struct shell_pool *pool);
size_t shell_pool_clients(const struct shell_pool *pool);
/* Accepts NULL. */
void shell_pool_free(struct shell_pool *pool);

/* `sharness.bridge --carry`, as session/carriers.h starts it. Returns the exit status once the carrier runs on its own.
 */
int carrier_main(int argc, char **argv);
/* `sharness.bridge --sign`, as launcher/setup/signer.h starts it. It returns in the same way. */
int signer_main(int argc, char **argv);
