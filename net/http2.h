/*
 * The server side of HTTP/2 in a tunnel. Each stream is a request of its own.
 *
 * Each has its own back-pressure. Trailers pass both ways, and a request's are screened as its headers are. Such a
 * client is carried in HTTP/2 if the host agrees, and else in HTTP/1.1, which costs one more handshake to find out. A
 * client of HTTP/1.1 stays in HTTP/1.1. On an http row, HTTP/2 with prior knowledge is passed on as that. There is no
 * server push.
 */
#pragma once

#include "net/tunnel.h"

#define LIMIT_STREAMS_PER_CONNECTION 128
#define LIMIT_STREAMS 1024
#define LIMIT_RESETS 1000 /* on one connection, beyond one for each reply that it has waited for */

void http2_serve(struct tunnel *tunnel);
