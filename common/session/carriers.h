/*
 * A guest's "host_ports" and "publish_ports". Each direction has a carrier, `sharness.bridge --carry`: a confined
 * process that holds listeners from one network namespace and dials the same loopback ports in the other.
 */
#pragma once

#include "io/loop.h"
#include "manifest/rules.h"

/* Appends the addresses on which to listen inside the guest's network. */
void carriers_addresses(const struct grants *grants, struct list *addresses);
/*
 * Starts the carriers, from the host's network. It takes over `listeners`, one for each of those addresses in order.
 * They run until *lifeline (-1 if none was needed) is closed in every process, and are not the caller's children.
 */
MUST_CHECK bool carriers_open(const struct grants *grants, const int *listeners, bool best_effort, int *lifeline,
                              struct error *error);

/* An event, for the caller to free, that says once when a carrier turns connections away. `lifeline` may be -1. */
struct event *carriers_listen(struct event_base *loop, int lifeline);
