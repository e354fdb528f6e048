/* One real connection, from either end. These ends judge nobody, so what happens is the other end's decision. */
#pragma once

#include "http/client.h"

/* A zeroed sighting proves nothing. */
struct sighting {
    enum outcome { NO_ANSWER, REFUSED, ACCEPTED, NOT_TRIED } outcome;
    struct error detail;
};

enum wire { WIRE_TLS_1_3, WIRE_TLS_1_2, WIRE_PLAIN };

/*
 * Connects as `own` (NULL for no certificate) and asks for /v0/hello. Any HTTP reply, a refusal too, means that the
 * handshake was accepted. *server (optional) gets the certificate that the server showed, for the caller to free.
 */
struct sighting probe_call(struct event_base *loop, const struct endpoint *endpoint, const struct credential *own,
                           enum wire wire, X509 **server);
/* Takes one connection from the listener as `own`, and sees whether the caller finishes the handshake. */
struct sighting probe_serve(struct event_base *loop, int listener, const struct credential *own);
