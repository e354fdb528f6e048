/* The nonces of one caller, each remembered for as long as its request's timestamp could still pass. */
#pragma once

#include "json/document.h"

#define LIMIT_NONCES 50000 /* of one caller in two minutes */

/* A zeroed set is empty. */
struct nonces {
    json_t *recent, *older; /* objects used as sets */
    json_int_t since;       /* when `recent` began */
};

enum nonce_state { NONCE_USED, NONCE_NO_ROOM, NONCE_NEW };

/* Remembers the nonce if it is new. `now` is the clock that timestamps are checked against. */
enum nonce_state nonces_use(struct nonces *nonces, const char *nonce, json_int_t now);
void nonces_free(struct nonces *nonces);
