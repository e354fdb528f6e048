#include "cli/manifest/merge.h"

#include "base/text.h"
#include "manifest/edit.h"

static bool is_same(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}

static void merge_lists(json_t *own, const json_t *before, const json_t *after)
{
    for (size_t i = 0; i < json_array_size(before); i++)
        if (!array_holds(after, json_array_get(before, i)))
            edit_remove(own, json_array_get(before, i));
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *element = json_array_get(after, i);
        if (!array_holds(before, element) && !array_holds(own, element))
            json_array_append_new(own, json_deep_copy(element));
    }
}

/* An absent value goes with any type. */
static bool have_type(const json_t *own, const json_t *before, const json_t *after, json_type type)
{
    return own && json_typeof(own) == type && (!before || json_typeof(before) == type) &&
           (!after || json_typeof(after) == type);
}

static void merge_objects(json_t *own, const json_t *before, const json_t *after, const char *path, struct list *kept)
{
    AUTO(json_t) *both = after ? json_copy((json_t *)after) : json_object();
    json_object_update_missing(both, (json_t *)before);
    const char *key;
    json_t *unused;
    json_object_foreach (both, key, unused) {
        json_t *mine = json_object_get(own, key), *old = json_object_get(before, key),
               *new = json_object_get(after, key);
        AUTO_FREE char *inner = text_format("%s%s%s", path, *path ? "." : "", key);
        if (is_same(old, new) || is_same(mine, new))
            continue;
        if (is_same(mine, old) && !new)
            json_object_del(own, key);
        else if (is_same(mine, old))
            json_object_set_new(own, key, json_deep_copy(new));
        else if (have_type(mine, old, new, JSON_OBJECT))
            merge_objects(mine, old, new, inner, kept);
        else if (have_type(mine, old, new, JSON_ARRAY))
            merge_lists(mine, old, new);
        else
            list_add(kept, inner);
    }
}

void merge_into(json_t *own, const json_t *before, const json_t *after, struct list *kept)
{
    merge_objects(own, before, after, "", kept);
}
