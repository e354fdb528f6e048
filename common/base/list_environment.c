/* A list of NAME=VALUE entries. */
#include "base/list.h"

#include "base/text.h"

#include <string.h>

static bool entry_has_name(const char *entry, const char *name)
{
    return text_starts(entry, name) && entry[strlen(name)] == '=';
}

void environment_set(struct list *environment, const char *name, const char *value)
{
    char *entry = value ? text_format("%s=%s", name, value) : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < environment->count; i++) {
        char *item = TAKE(environment->items[i]);
        if (entry_has_name(item, name))
            free(item);
        else
            environment->items[kept++] = item;
    }
    environment->count = kept;
    if (entry)
        list_adopt(environment, entry);
}

const char *environment_get(const struct list *environment, const char *name)
{
    for (size_t i = 0; i < environment->count; i++)
        if (entry_has_name(environment->items[i], name))
            return environment->items[i] + strlen(name) + 1;
    return NULL;
}
