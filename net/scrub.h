/*
 * Overwrites an injected secret with '*' where a reply echoes it, or a long part of it. Lengths do not change.
 *
 * It undoes the escapes of URLs, JSON and HTML, and ignores line breaks.
 */
#pragma once

#include "base/buffer.h"
#include "base/secret.h"

#define LIMIT_EARLIER_VALUES 16

struct scrub;

/* The latest values of one renewed secret, since an earlier one may still be good. A zeroed one is empty. */
struct scrub_history {
    struct scrub *values[LIMIT_EARLIER_VALUES];
    size_t count, longest;
};

struct scrub *scrub_new(void);
/* A value to look for; of "user:password", the user's name alone is no echo. It holds no control character. */
void scrub_add(struct scrub *scrub, const struct secret *value);
/* A value that counts only if all of it is there. */
void scrub_add_whole(struct scrub *scrub, const struct secret *value);
/* Another stream, in which to look for the same. `scrub` must outlive it. */
struct scrub *scrub_twin(const struct scrub *scrub);
/* Puts the value in the history, and looks for all that this holds from now on. It must outlive the scrub. */
void scrub_add_renewed(struct scrub *scrub, struct scrub_history *history, const struct secret *value);
void scrub_history_free(struct scrub_history *history);
/* In place, for a whole text. */
void scrub_text(struct scrub *scrub, char *text, size_t length);
/* For a body in pieces: returns what may be passed on now, which is valid until the next call. */
const char *scrub_push(struct scrub *scrub, const char *data, size_t length, size_t *ready);
/* The same for what was held back, at a pause or the end. The rest of an echo that goes on is still overwritten. */
const char *scrub_finish(struct scrub *scrub, size_t *ready);
/* How many echoes it has overwritten. */
size_t scrub_count(const struct scrub *scrub);
/* Accepts NULL. */
void scrub_free(struct scrub *scrub);
