#include "http/headers.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

void headers_add(struct headers *headers, const char *name, const char *value)
{
    headers->items = array_grow(headers->items, headers->count, sizeof *headers->items);
    headers->items[headers->count++] = (struct header){text_copy(name), text_copy(value)};
}

const char *headers_get(const struct headers *headers, const char *name)
{
    for (size_t i = 0; i < headers->count; i++)
        if (strcasecmp(headers->items[i].name, name) == 0)
            return headers->items[i].value;
    return NULL;
}

size_t headers_count(const struct headers *headers, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < headers->count; i++)
        count += strcasecmp(headers->items[i].name, name) == 0;
    return count;
}

void headers_free(struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        free(headers->items[i].name);
        free(headers->items[i].value);
    }
    free(headers->items);
    *headers = (struct headers){0};
}

bool header_is_valid(const char *name, const char *value)
{
    static const char token[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";
    for (; *value; value++)
        if (*value != '\t' && text_has_control(value, 1))
            return false;
    return *name && !name[strspn(name, token)];
}
