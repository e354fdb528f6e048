/* A message's header lines, in order. A zeroed set is empty. Names compare without regard to case. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

struct header {
    char *name, *value;
};

struct headers {
    struct header *items;
    size_t count;
};

void headers_add(struct headers *headers, const char *name, const char *value);
/* The first value, or NULL. */
const char *headers_get(const struct headers *headers, const char *name);
size_t headers_count(const struct headers *headers, const char *name);
void headers_remove(struct headers *headers, const char *name);
/* Adds the end-to-end headers of `from`: not those about one connection or the body's framing. */
void headers_forward(struct headers *to, const struct headers *from);
void headers_free(struct headers *headers);

/* Whether a name is a token and a value holds no control character but tab. */
bool header_is_valid(const char *name, const char *value);

#define AUTO_HEADERS CLEANUP(headers_free) struct headers
