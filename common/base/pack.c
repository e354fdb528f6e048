#include "base/pack.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void put(struct buffer *packed, char tag, const char *text)
{
    buffer_append(packed, &tag, 1);
    buffer_append(packed, text, strlen(text) + 1);
}

void pack(const struct packing *table, const void *value, struct buffer *packed)
{
    for (const struct packing *row = table; row->tag; row++) {
        const void *member = (const char *)value + row->offset;
        if (row->kind == PACK_NUMBER) {
            char digits[16];
            snprintf(digits, sizeof digits, "%u", *(const uint32_t *)member);
            put(packed, row->tag, digits);
        } else if (row->kind == PACK_TEXTS) {
            const struct list *list = member;
            for (size_t i = 0; i < list->count; i++)
                put(packed, row->tag, list->items[i]);
        } else if (row->kind == PACK_FLAG && *(const bool *)member) {
            put(packed, row->tag, "");
        } else if (row->kind == PACK_TEXT && *(char *const *)member) {
            put(packed, row->tag, *(char *const *)member);
        }
    }
}

static bool take(const struct packing *row, char tag, const char *text, void *value)
{
    while (row->tag && row->tag != tag)
        row++;
    if (!row->tag)
        return false;
    void *member = (char *)value + row->offset;
    uint64_t number;
    if (row->kind == PACK_TEXTS)
        list_add(member, text);
    else if (row->kind == PACK_FLAG)
        *(bool *)member = true;
    else if (row->kind == PACK_TEXT && !*(char **)member)
        *(char **)member = text_copy(text);
    else if (row->kind == PACK_NUMBER && text_to_number(text, row->maximum ? row->maximum : UINT32_MAX, &number))
        *(uint32_t *)member = (uint32_t)number;
    else
        return false;
    return true;
}

bool unpack(const struct packing *table, const char *data, size_t length, void *value, struct error *error)
{
    if (length && data[length - 1])
        return fail(error, "is cut short");
    size_t count = 0;
    for (size_t at = 0; at < length; at += strlen(data + at) + 1) {
        if (++count > LIMIT_PACKED_VALUES)
            return fail(error, "has more than %d values", LIMIT_PACKED_VALUES);
        if (!take(table, data[at], data + at + 1, value))
            return fail(error, "is malformed at byte %zu", at);
    }
    return true;
}

void pack_free(const struct packing *table, void *value)
{
    for (const struct packing *row = table; row->tag; row++) {
        void *member = (char *)value + row->offset;
        if (row->kind == PACK_TEXTS)
            list_free(member);
        else if (row->kind == PACK_TEXT)
            free(TAKE(*(char **)member));
    }
}
