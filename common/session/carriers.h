/*
 * A guest's "host_ports" and "publish_ports". Each direction has a carrier, `sharness.bridge --carry`: a confined
 * process that holds listeners from one network namespace and dials the same loopback ports in the other.
 */
#pragma once

#include "io/loop.h"
#include "manifest/rules.h"

/* Any socket leads to its network namespace. */
#define CARRIER_ANCHOR "unix:@sharness-ports"

/* Appends the addresses on which to listen inside the guest's network. */
void carriers_addresses(const struct grants *grants, struct list *addresses);
/*
 * Starts the carriers, from the host's network. It takes over `listeners`, one for each of those addresses in order.
 * They run until *lifeline (-1 if none was needed) is closed in every process, and are not the caller's children.
 */
MUST_CHECK bool carriers_open(const struct grants *grants, const int *listeners, bool best_effort, int *lifeline,
                              struct error *error);

/* The same for one port. With an `anchor` the listener is the host's and the port is the guest's; with -1, the reverse.
 */
MUST_CHECK bool carrier_open(int listener, unsigned port, int anchor, bool best_effort, int *lifeline,
                             struct error *error);
/* Moves this process into the network namespace that a socket was made in. */
MUST_CHECK bool network_enter(int anchor, struct error *error);
/* A socket that `make` has made there, in a child; or -1. */
int network_make_socket(int anchor, int (*make)(const char *, struct error *), const char *argument,
                        struct error *error);

/* An event, for the caller to free, that says once when a carrier turns connections away. `lifeline` may be -1. */
struct event *carriers_listen(struct event_base *loop, int lifeline);
