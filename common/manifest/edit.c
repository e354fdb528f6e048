#include "manifest/edit.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

json_t *edit_section(json_t *manifest, enum role_id role, struct error *error)
{
    json_t *section =
        json_object_get(role == ROLE_APP ? manifest : json_object_get(manifest, "components"), role_name(role));
    if (!section)
        error_set(error, "the manifest has no %s component: add one with its edges, as `manifest new` shows",
                  role_name(role));
    return section;
}

json_t *edit_object(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

void edit_add(json_t *object, const char *key, json_t *value)
{
    AUTO(json_t) *owned = value;
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    if (!array_holds(json_object_get(object, key), owned))
        json_array_append(json_object_get(object, key), owned);
}

void edit_add_texts(json_t *object, const char *key, const struct list *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        edit_add(object, key, json_text(texts->items[i]));
}

bool edit_remove(json_t *array, const json_t *value)
{
    size_t before = json_array_size(array);
    for (size_t i = before; i-- > 0;)
        if (json_equal(json_array_get(array, i), value))
            json_array_remove(array, i);
    return json_array_size(array) < before;
}

bool array_holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

json_t *embedded_json(const char *text)
{
    return must(json_loads(text, JSON_REJECT_DUPLICATES, NULL));
}

const char *embedded_find(const char *text, const char *key)
{
    AUTO_FREE char *start = text_format("\n  \"%s\": ", key);
    const char *found = strchr(key, '"') ? NULL : strstr(text, start);
    return found ? found + strlen(start) : NULL;
}
