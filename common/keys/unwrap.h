/*
 * Both ends of POST /v0/unwrap.
 *   request  {"secret"} or {"vault", "op"}, with "manifest", "time" (Unix seconds), "nonce" and "key" (both hex)
 *   reply    {"sealed": hex, "keep_s", "generation"}
 * "sealed" is a libsodium sealed box to "key". It holds the request's hash, as text, and then the value.
 * GET /v0/generation gives {"generation"}, which is another number once any of the values has changed.
 *
 * "key" is a one-time X25519 key. kms checks the manifest's hash, that "time" is within 60 s of its clock, that the
 * nonce is unused, the caller's role, and max_uses; after an approval, again that the key is held and not used up. The
 * caller keeps the value for "keep_s" seconds: 0 with max_uses or approve, so that each request is counted or approved,
 * and with refresh_s until the next run is due.
 */
#pragma once

#include "keys/keys.h"

#include <sodium.h>

enum { UNWRAP_NONCE_BYTES = 16, UNWRAP_WINDOW_SECONDS = 60, UNWRAP_KEEP_SECONDS = 30 };

extern const struct shape shape_unwrap;

/* A new request, and in *private_key the one-time key that opens its reply. */
json_t *unwrap_request(const struct key_name *name, const char *manifest_hash, struct secret **private_key);
/* For a request that passed shape_unwrap. NULL if its key is not one that a box can be sealed to. */
json_t *unwrap_reply(const json_t *request, const void *value, size_t length, int keep_seconds);
/* NULL unless the reply was sealed to this key for this very request. */
struct secret *unwrap_open(const json_t *request, const struct secret *private_key, const json_t *reply);
