/* Which IP addresses are public. Nothing is looked up or dialled. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Why an address is not public, as "a loopback address", or NULL if it is. Any other family is not public. */
const char *address_restriction(const struct sockaddr *address);
/* Whether a host, with or without brackets, is `localhost`, a name beneath it, or a loopback address. */
bool address_is_this_machine(const char *host);
