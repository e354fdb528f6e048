/* A request's body as it arrived. The queue to the provider and the memory of past requests share it. */
#pragma once

#include "base/buffer.h"

#include <event2/buffer.h>
#include <stdint.h>

/* Where the strings start that were scanned and hold no secret, in order. */
struct clean {
    uint32_t *starts;
    size_t count;
};

struct body {
    struct buffer text;
    unsigned holders;
    struct clean clean;
};

struct body *body_new(void);
/* For a text of `size` bytes in all. False if that is more than a request may have. */
MUST_CHECK bool body_make_room(struct body *body, size_t size);
struct body *body_hold(struct body *body);
/* Accepts NULL. */
void body_release(struct body *body);
/* Adds a part of the text to `queue` without copying it. */
void body_queue(struct body *body, size_t start, size_t end, struct evbuffer *queue);

/* Each turn resends the whole conversation. What a recent body showed to be clean need not be scanned again. */
enum { RECENT_BODIES = 4 };
struct recent {
    struct body *bodies[RECENT_BODIES]; /* the latest first */
};

/* The body that shares the longest start with this one, and that length; NULL if none is remembered. */
const struct body *recent_closest(const struct recent *recent, const struct body *body, size_t *shared);
/* Holds the body, in place of `superseded` (optional), within a fixed number of bytes. */
void recent_add(struct recent *recent, struct body *body, const struct body *superseded);
void recent_clear(struct recent *recent);
