/* A list that owns its strings. A zeroed one is empty; otherwise `items` ends with NULL, as argv and envp do. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

struct list {
    char **items;
    size_t count;
};

void list_add(struct list *list, const char *text);
/* Takes over an allocated string. */
void list_adopt(struct list *list, char *text);
PRINTF_LIKE(2) void list_printf(struct list *list, const char *format, ...);
void list_add_once(struct list *list, const char *text);
/* Adds the non-empty parts of `text` between separators. */
void list_split(struct list *list, const char *text, char separator);
bool list_has(const struct list *list, const char *text);
/* Whether `match(item, subject)` holds for some item. */
bool list_matches(const struct list *list, bool (*match)(const char *, const char *), const char *subject);
void list_extend(struct list *list, const struct list *more);
void list_sort(struct list *list);
/* The caller frees the result. */
char *list_join(const struct list *list, const char *separator);
/* For a message: the first few, and how many more there are. The caller frees it. */
char *list_name_some(const struct list *list);
void list_free(struct list *list);

/* A list of NAME=value entries as an environment. A NULL value removes the name. */
void environment_set(struct list *environment, const char *name, const char *value);
const char *environment_get(const struct list *environment, const char *name);

#define AUTO_LIST CLEANUP(list_free) struct list
