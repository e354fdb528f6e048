/*
 * Turns a row's `inject` and its secret into the header that the host expects.
 *
 * Git's smart-HTTP and LFS paths get Basic. Its user name is the row's `user`, else the one in a secret written
 * "user:password", else the one that the client sent with the dummy, else "x-access-token".
 */
#pragma once

#include "base/secret.h"
#include "http/headers.h"
#include "manifest/rules.h"

#include <jansson.h>

struct injection {
    const char *header, *prefix; /* borrowed from the row, or constant */
    struct secret *value;        /* the secret, or its Basic form */
};

/* `target` and `headers` are the client's: git, and a client that sends Basic, get Basic in Authorization. */
void injection_make(const struct inject_rules *inject, const char *target, const struct headers *headers,
                    const struct secret *secret, struct injection *injection);
void injection_free(struct injection *injection);
