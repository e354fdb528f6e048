/*
 * Overwrites an injected secret with '*' where a reply echoes it: as it is, percent-encoded, JSON-escaped, or inside
 * base64. Lengths do not change, so the reply's framing holds.
 */
#pragma once

#include "base/buffer.h"
#include "base/secret.h"

struct scrub;

struct scrub *scrub_new(void);
/* A value to look for, and its password if it is "user:password". It holds no control character. */
void scrub_add(struct scrub *scrub, const struct secret *value);
/* In place, for a whole text. */
void scrub_text(struct scrub *scrub, char *text, size_t length);
/* For a body in pieces: returns what may be passed on now, which is valid until the next call. */
const char *scrub_push(struct scrub *scrub, const char *data, size_t length, size_t *ready);
/* The same for what was held back. */
const char *scrub_finish(struct scrub *scrub, size_t *ready);
/* How many echoes it has overwritten. */
size_t scrub_count(const struct scrub *scrub);
/* Accepts NULL. */
void scrub_free(struct scrub *scrub);
