#include "manifest/sections.h"

#include <string.h>

static void check_no_nul(struct inspection *inspection, const json_t *value)
{
    if (strlen(json_string_value(value)) != json_string_length(value))
        inspection_problem(inspection, "a variable's value cannot hold U+0000");
}

static void store_variables(void *manifest, const struct field *field, const json_t *map, void *member)
{
    (void)field;
    struct list *variables = member;
    variables->items = store_allocate(manifest, json_object_size(map) + 1, sizeof *variables->items);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)map, name, value) {
        size_t size = strlen(name) + json_string_length(value) + sizeof "=";
        char *entry = variables->items[variables->count++] = store_allocate(manifest, size, 1);
        snprintf(entry, size, "%s=%s", name, json_string_value(value));
    }
}

static const struct field environment_fields[] = {
    {"set", MAP_OF(&shape_variable, SHAPE(.type = SHAPE_TEXT, .free_text = true, .check = check_no_nul)),
     .store = store_variables, .offset = offsetof(struct variable_rules, set)},
    {"pass", LIST_OF(&shape_variable), INTO(struct variable_rules, pass)},
    {0},
};
const struct shape shape_environment = {.type = SHAPE_OBJECT, .fields = environment_fields};

static const struct field grant_fields[] = {
    {"host_ports", LIST_OF(&shape_port), INTO(struct grants, host_ports)},
    {"publish_ports", LIST_OF(&shape_port), INTO(struct grants, publish_ports)},
    {"sockets", LIST_OF(&shape_path), INTO(struct grants, sockets)},
    {"devices", LIST_OF(&shape_path), INTO(struct grants, devices)},
    {0},
};
const struct shape shape_grants = {.type = SHAPE_OBJECT, .fields = grant_fields};

static const struct field app_fields[] = {
    GUEST_FIELDS(struct app_rules),
    {"kind", ONE_OF([APP_GENERIC] = "generic", [APP_CLAUDE_CODE] = "claude-code"), INTO(struct app_rules, kind)},
    {"forward", LIST_OF(&shape_name), INTO(struct app_rules, forward)},
    {0},
};
const struct shape shape_app = {.type = SHAPE_OBJECT, .fields = app_fields};

bool port_list_has(const struct port_list *ports, unsigned port)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i] == port)
            return true;
    return false;
}
