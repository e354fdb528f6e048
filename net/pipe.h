/*
 * Connections whose bytes net carries unread: those of a tcp row, and WebSockets once they are open.
 *
 * After a WebSocket's opening request, nothing is sent until the host has answered 101 with "Upgrade: websocket". On a
 * row with `inject`, compression is not negotiated, so that echoes can be masked.
 *
 * On a tcp row a half-close passes both ways, and a company proxy is asked with CONNECT. A reset reaches the other side
 * as an ordinary close; the host's is logged as "broken".
 */
#pragma once

#include "net/tunnel.h"

/* Each judges it, as any request is judged. */
void pipe_tcp(struct tunnel *tunnel);
void pipe_websocket(struct role *role, struct request *request);
