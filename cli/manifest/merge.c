#include "cli/manifest/merge.h"

#include "base/text.h"
#include "manifest/ruleset.h"

static bool is_same(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}

/* What is left of a recipe's row that the person has narrowed goes when that row does. */
static void remove_remains(json_t *own, const json_t *row, const json_t *after)
{
    for (size_t i = json_array_size(own); row_is_from_recipe(row) && i-- > 0;) {
        const json_t *present = json_array_get(own, i);
        if (row_is_from_recipe(present) && text_equal(member_text(present, "host"), member_text(row, "host")) &&
            !array_holds(after, present))
            json_array_remove(own, i);
    }
}

static void merge_lists(struct merge *merge, json_t *own, const json_t *before, json_t *after, const char *path)
{
    ruleset_edit_optional_list(merge->removed, path, own, RULES_REMOVE);
    for (size_t i = 0; i < json_array_size(before); i++) {
        json_t *element = json_array_get(before, i);
        if (!array_holds(own, element))
            edit_add(merge->removed, path, json_incref(element));
    }
    for (size_t i = 0; i < json_array_size(before); i++) {
        const json_t *element = json_array_get(before, i);
        if (!array_holds(after, element) && !edit_remove(own, element))
            remove_remains(own, element, after);
    }
    AUTO(json_t) *offered = json_copy(after);
    for (size_t i = 0; i < json_array_size(offered); i++) {
        const json_t *element = json_array_get(offered, i);
        if (array_holds(before, element) || array_holds(json_object_get(merge->removed, path), element))
            continue;
        if (array_holds(own, element))
            edit_remove(after, element);
        else
            json_array_append_new(own, json_deep_copy(element));
    }
}

static bool all_have_type(const json_t *const values[3], json_type type)
{
    for (size_t i = 0; i < 3; i++)
        if (values[i] && json_typeof(values[i]) != type)
            return false;
    return true;
}

static size_t size_of(const json_t *value)
{
    return json_array_size(value) + json_object_size(value);
}

static void merge_objects(struct merge *merge, json_t *own, const json_t *before, json_t *after, const char *path);

/* A list that is absent is an empty one, and so are the objects that only group lists. Any other was deleted. */
static bool merge_inside(struct merge *merge, json_t *own, const char *key, const json_t *old, json_t *new,
                         const char *path)
{
    json_t *mine = json_object_get(own, key);
    const json_t *const values[] = {mine, old, new};
    bool is_list = all_have_type(values, JSON_ARRAY), was_there = mine != NULL, stays_empty = new && !size_of(new);
    bool is_group = text_equal(key, "grants") || text_equal(key, "env") || text_equal(key, "set");
    if (!is_list && !(all_have_type(values, JSON_OBJECT) && (is_group || (mine && new))))
        return false;
    if (!mine)
        json_object_set_new(own, key, mine = is_list ? json_array() : json_object());
    size_t size_before = size_of(mine);
    if (is_list)
        merge_lists(merge, mine, old, new, path);
    else
        merge_objects(merge, mine, old, new, path);
    if (!size_of(mine) && (was_there ? size_before && !new : old || !stays_empty))
        json_object_del(own, key);
    return true;
}

static void merge_objects(struct merge *merge, json_t *own, const json_t *before, json_t *after, const char *path)
{
    AUTO(json_t) *both = after ? json_copy(after) : json_object();
    json_object_update_missing(both, (json_t *)before);
    const char *key;
    json_t *unused;
    json_object_foreach (both, key, unused) {
        json_t *mine = json_object_get(own, key), *old = json_object_get(before, key),
               *new = json_object_get(after, key);
        AUTO_FREE char *inner = text_format("%s%s%s", path, *path ? "." : "", key);
        if (merge_inside(merge, own, key, old, new, inner) || is_same(old, new) || is_same(mine, new))
            continue;
        if (!is_same(mine, old))
            list_add(&merge->kept, inner);
        else if (new)
            json_object_set_new(own, key, json_deep_copy(new));
        else
            json_object_del(own, key);
    }
}

void merge_into(struct merge *merge, json_t *own, const json_t *before, json_t *after)
{
    merge_objects(merge, own, before, after, "");
}
