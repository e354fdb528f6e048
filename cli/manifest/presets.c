#include "cli/manifest/presets.h"

#include "base/embed.h"
#include "base/text.h"
#include "cli/manifest/edit.h"
#include "cli/manifest/file.h"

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

bool presets_add(json_t *manifest, const struct list *names, struct error *error)
{
    AUTO(json_t) *presets = embedded_json(embedded_presets_json);
    AUTO_LIST wanted = {0};
    for (size_t i = 0; i < names->count; i++)
        list_split(&wanted, names->items[i], ',');
    for (size_t i = 0; i < wanted.count; i++) {
        json_t *rows = find_preset(presets, wanted.items[i], error);
        json_t *net = rows ? edit_section(manifest, ROLE_NET, error) : NULL;
        if (!net)
            return false;
        for (size_t row = 0; row < json_array_size(rows); row++)
            edit_add(net, "hosts", json_incref(json_array_get(rows, row)));
    }
    return true;
}
