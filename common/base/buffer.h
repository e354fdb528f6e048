/* The one growable, capped byte buffer. A zeroed one is empty; `data` is NUL-terminated once it is not NULL. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *data;
    size_t length, capacity;
    size_t limit;    /* 0 means LIMIT_BUFFER_BYTES */
    bool overflowed; /* an append was dropped; it stays set, so one check after many appends is enough */
};

/* Each append is whole or dropped, and returns false once the buffer has overflowed. */
bool buffer_append(struct buffer *buffer, const void *data, size_t length);
bool buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) bool buffer_printf(struct buffer *buffer, const char *format, ...);

/* Room for `length` more bytes, to be followed by buffer_commit. NULL past the limit. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

/* The content as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Drops the first `length` bytes. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Hands the content (never NULL) to the caller and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
/* Overwrites the content, then frees it. */
void buffer_wipe(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer
#define AUTO_WIPED CLEANUP(buffer_wipe) struct buffer
