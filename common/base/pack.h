/* Passes a struct between processes, by a table of its members. Texts may hold any byte but NUL. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <stdint.h>

/* Each value travels as its tag, its text and a NUL. A table ends with a zeroed row. */
struct packing {
    char tag;
    enum { PACK_TEXT, PACK_TEXTS, PACK_NUMBER, PACK_FLAG } kind;
    size_t offset;
    uint32_t maximum; /* of a number; 0 for any */
};

/* The kind and offset of a row, from the member's type: char *, struct list, uint32_t or bool. */
/* clang-format off */
#define PACKED(type, member) \
    _Generic(((type *)NULL)->member, char *: PACK_TEXT, struct list: PACK_TEXTS, uint32_t: PACK_NUMBER, bool: PACK_FLAG), \
    offsetof(type, member)
/* clang-format on */

enum { LIMIT_PACKED_VALUES = 1 << 20 };

/* Check `packed->overflowed` afterwards. */
void pack(const struct packing *table, const void *value, struct buffer *packed);
/* `value` starts zeroed, and is for pack_free after a failure too. The error goes on from a subject: "is cut short". */
MUST_CHECK bool unpack(const struct packing *table, const char *data, size_t length, void *value, struct error *error);
/* Frees the table's texts and lists. */
void pack_free(const struct packing *table, void *value);
