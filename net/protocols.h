/*
 * Tells a client's protocol from its first bytes, and refuses it in that protocol's own way.
 *
 * Any protocol but HTTP and TLS, or two seconds of silence, asks for a tcp row, unless the port has an HTTP row. SSH,
 * PostgreSQL, Redis and MySQL get an error of their own, and any other protocol a line of text.
 */
#pragma once

#include "net/tunnel.h"

enum protocol {
    PROTOCOL_UNKNOWN, /* too few bytes to tell */
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_HTTP2,
    PROTOCOL_SSH,
    PROTOCOL_POSTGRES,
    PROTOCOL_REDIS,
    PROTOCOL_OTHER,
};

#define PROTOCOL_BYTES ((size_t)32) /* always enough */

enum protocol protocol_of(const char *data, size_t length);
enum protocol protocol_in(struct evbuffer *input);
/* For a tunnel that does not carry HTTP, and has been sent nothing. It closes in its own time. */
void protocols_refuse(struct tunnel *tunnel, const char *message);
