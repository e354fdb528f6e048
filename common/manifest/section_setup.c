#include "base/embed.h"
#include "manifest/edit.h"
#include "manifest/sections.h"

EMBEDDED(setup_json);

const json_t *setup_parts(void)
{
    static json_t *parts;
    if (!parts)
        parts = embedded_json(embedded_setup_json);
    return parts;
}

void setup_part_names(struct list *names)
{
    const char *name;
    json_t *part;
    json_object_foreach ((json_t *)setup_parts(), name, part)
        list_add(names, name);
}

static void check_part(struct inspection *inspection, const json_t *value)
{
    if (embedded_find(embedded_setup_json, json_string_value(value)))
        return;
    AUTO_LIST names = {0};
    setup_part_names(&names);
    AUTO_FREE char *known = list_join(&names, ", ");
    inspection_problem(inspection, "must be one of %s", known);
}

const struct shape shape_setup = {.type = SHAPE_LIST, .element = SHAPE(.type = SHAPE_TEXT, .check = check_part)};
