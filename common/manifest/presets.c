#include "base/embed.h"
#include "base/text.h"
#include "manifest/ruleset.h"

#include <strings.h>

EMBEDDED(presets_json);

static json_t *find_preset(json_t *presets, const char *wanted, struct error *error)
{
    AUTO_LIST known = {0};
    const char *name;
    json_t *rows;
    json_object_foreach (presets, name, rows) {
        AUTO_FREE char *as_site = text_format("%s.io", name);
        if (strcasecmp(name, wanted) == 0 || strcasecmp(as_site, wanted) == 0)
            return rows;
        list_add(&known, name);
    }
    AUTO_FREE char *choices = list_join(&known, ", ");
    error_set(error, "there is no preset '%s': choose among %s", wanted, choices);
    return NULL;
}

json_t *presets_load(void)
{
    return embedded_json(embedded_presets_json);
}

bool presets_add(json_t *rules, const struct list *names, struct error *error)
{
    AUTO(json_t) *presets = presets_load();
    AUTO_LIST wanted = {0};
    for (size_t i = 0; i < names->count; i++)
        list_split(&wanted, names->items[i], ',');
    for (size_t i = 0; i < wanted.count; i++) {
        json_t *rows = find_preset(presets, wanted.items[i], error);
        if (!rows)
            return false;
        ruleset_edit_list(rules, "hosts", rows, 0);
    }
    return true;
}

static json_t *without_notes(const json_t *rows)
{
    json_t *copy = rows ? json_deep_copy(rows) : json_array();
    for (size_t i = 0; i < json_array_size(copy); i++)
        json_object_del(json_array_get(copy, i), "notes");
    return copy;
}

void presets_take(json_t *rows, struct list *names)
{
    AUTO(json_t) *presets = presets_load();
    AUTO(json_t) *present = without_notes(rows);
    AUTO(json_t) *taken = json_array();
    const char *name;
    json_t *preset;
    json_object_foreach (presets, name, preset) {
        AUTO(json_t) *wanted = without_notes(preset);
        bool has_all = true;
        for (size_t i = 0; i < json_array_size(wanted); i++)
            has_all &= array_holds(present, json_array_get(wanted, i));
        if (has_all && json_array_extend(taken, wanted) == 0)
            list_add(names, name);
    }
    for (size_t i = json_array_size(present); i-- > 0;)
        if (array_holds(taken, json_array_get(present, i)))
            json_array_remove(rows, i);
}
