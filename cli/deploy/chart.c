#include "cli/deploy/chart.h"

#include "base/embed.h"
#include "base/memory.h"
#include "cli/stencil/stencil.h"

EMBEDDED(chart_actions_json);

static void put_action(json_t *facts, const char *key, json_t *action)
{
    json_object_set_new(facts, key, json_pack("{s:o}", "verbatim", action));
}

/* Recursive: as deep as the facts, which hold no JSON of a user's. */
static void put_container_actions(json_t *value)
{
    const char *key, *name = member_text(value, "container");
    json_t *inner;
    for (size_t i = 0; i < json_array_size(value); i++)
        put_container_actions(json_array_get(value, i));
    json_object_foreach (value, key, inner)
        put_container_actions(inner);
    if (!name)
        return;
    put_action(value, "resources", json_sprintf("{{ toJson .Values.containers.%s.resources }}", name));
    put_action(value, "processes", json_sprintf("{{ int .Values.containers.%s.processes }}", name));
}

bool chart_fill(const char *template, const json_t *facts, struct buffer *output, struct error *error)
{
    AUTO(json_t) *actions = must(json_loads(embedded_chart_actions_json, 0, NULL));
    AUTO(json_t) *changed = must(json_deep_copy(facts));
    const char *key;
    json_t *action;
    json_object_foreach (actions, key, action)
        put_action(changed, key, json_incref(action));
    put_container_actions(changed);
    return stencil_fill(template, &(struct stencil_scope){changed}, stencil_escape_chart, output, error);
}
