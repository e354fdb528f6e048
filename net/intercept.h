/* The server side of a tunnel's TLS, with certificates from the interception CA. */
#pragma once

#include "tls/certificate.h"

struct intercept;

/* Copies the identity's intercept.pem and intercept.key. */
struct intercept *intercept_new(const json_t *identity);
/* Parses them, which the first connection does otherwise. */
MUST_CHECK bool intercept_load(struct intercept *intercept, struct error *error);
/* Open connections outlive it. Accepts NULL. */
void intercept_free(struct intercept *intercept);

/*
 * The state for one connection to `host`, a parsed name or an IP address. Takes over `details` (optional), the audit
 * line of a client that never completes its handshake; its "rule" and "message" are optional. NULL on failure.
 */
SSL *intercept_accept(struct intercept *intercept, const char *host, json_t *details, struct error *error);
