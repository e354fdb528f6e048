#include "cli/manifest/changes.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

static void note(json_t *changes, const char *change, const char *path, const json_t *value)
{
    if (value)
        json_array_append_new(changes, json_pack("{s:s, s:s, s:O}", "change", change, "path", path, "value", value));
}

static void compare(const json_t *before, const json_t *after, const char *path, json_t *changes);

static void compare_objects(const json_t *before, const json_t *after, const char *path, json_t *changes)
{
    AUTO(json_t) *both = json_copy((json_t *)before);
    json_object_update_missing(both, (json_t *)after);
    const char *key;
    json_t *member;
    json_object_foreach (both, key, member) {
        AUTO_FREE char *inner = text_format("%s%s%s", path, *path ? "." : "", key);
        compare(json_object_get(before, key), json_object_get(after, key), inner, changes);
    }
}

static char *identity_of(const json_t *value)
{
    return must(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS));
}

/* Notes each element that `other` lacks, and returns the rest in their order. */
static json_t *note_missing(const json_t *array, const json_t *other, const char *change, const char *path,
                            json_t *changes)
{
    AUTO(json_t) *present = json_object();
    for (size_t i = 0; i < json_array_size(other); i++) {
        AUTO_FREE char *identity = identity_of(json_array_get(other, i));
        json_object_set_new(present, identity, json_true());
    }
    json_t *shared = json_array();
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_FREE char *identity = identity_of(json_array_get(array, i));
        if (json_object_get(present, identity))
            json_array_append(shared, json_array_get(array, i));
        else
            note(changes, change, path, json_array_get(array, i));
    }
    return shared;
}

static void compare_arrays(const json_t *before, const json_t *after, const char *path, json_t *changes)
{
    if (text_ends(path, ".policy") && json_array_size(before) == json_array_size(after)) {
        for (size_t i = 0; i < json_array_size(after); i++) {
            AUTO_FREE char *layer = text_format("%s[%zu]", path, i);
            compare(json_array_get(before, i), json_array_get(after, i), layer, changes);
        }
        return;
    }
    AUTO(json_t) *old_order = note_missing(before, after, "removed", path, changes);
    AUTO(json_t) *new_order = note_missing(after, before, "added", path, changes);
    if (!json_equal(old_order, new_order))
        note(changes, "reordered", path, after);
}

static void compare(const json_t *before, const json_t *after, const char *path, json_t *changes)
{
    if (json_is_object(before) && json_is_object(after)) {
        compare_objects(before, after, path, changes);
    } else if (json_is_array(before) && json_is_array(after)) {
        compare_arrays(before, after, path, changes);
    } else if (!json_equal(before, after)) {
        note(changes, "removed", path, before);
        note(changes, "added", path, after);
    }
}

json_t *changes_between(const json_t *before, const json_t *after)
{
    json_t *changes = json_array();
    compare(before, after, "", changes);
    return changes;
}

void changes_print(const json_t *changes, FILE *output)
{
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *row = json_array_get(changes, i);
        const char *change = member_text(row, "change");
        const char *sign = text_equal(change, "added") ? "+" : text_equal(change, "removed") ? "-" : "~";
        AUTO_FREE char *value = must(json_dumps(json_object_get(row, "value"), JSON_ENCODE_ANY));
        AUTO_FREE char *line =
            text_format("%s %s: %s%s", sign, member_text(row, "path"), *sign == '~' ? "reordered to " : "", value);
        AUTO_FREE char *shown = text_printable(line, strlen(line));
        fprintf(output, "%s\n", shown);
    }
}
