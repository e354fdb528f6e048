/*
 * Which IP addresses are public. Nothing is looked up or dialled.
 *
 * Loopback, private, link-local, carrier-grade NAT, multicast and reserved ranges are not, in IPv4 and IPv6, and inside
 * IPv4-mapped, NAT64 and 6to4 addresses.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Why an address is not public, as "a loopback address", or NULL if it is. Any other family is not public. */
const char *address_restriction(const struct sockaddr *address);
/* Whether a host, with or without brackets, is `localhost`, a name beneath it, or a loopback address. */
bool address_is_this_machine(const char *host);
