#include "manifest/agents.h"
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

static void check_agent(struct inspection *inspection, const json_t *agent)
{
    inspection_visit(inspection, &shape_agent, agent);
}

static void check_kind(struct inspection *inspection, const json_t *kind)
{
    inspection_visit(inspection, &shape_name, kind);
    if (agent_of_app(json_object_get(inspection->root, "app")))
        return;
    AUTO_LIST names = {0};
    const char *name;
    json_t *agent;
    json_object_foreach ((json_t *)agents_built_in(), name, agent)
        list_add(&names, name);
    AUTO_FREE char *known = list_join(&names, ", ");
    inspection_problem(inspection, "must be one of %s, unless \"agent\" describes it", known);
}

/* After the kind. */
static void store_agent(void *manifest, const struct field *field, const json_t *own, void *member)
{
    (void)manifest, (void)field;
    struct app_rules *app = member;
    app->kind = app->kind ? app->kind : AGENT_DEFAULT;
    app->has_own_agent = own != NULL;
    app->agent = own ? own : agent_built_in(app->kind);
}

static const struct field app_fields[] = {
    GUEST_FIELDS(struct app_rules),
    {"kind", SHAPE(.type = SHAPE_TEXT, .check = check_kind), INTO(struct app_rules, kind)},
    {"agent", SHAPE(.type = SHAPE_ANY, .check = check_agent), .store = store_agent},
    {"provider", &shape_name, INTO(struct app_rules, provider)},
    {"forward", LIST_OF(&shape_name), INTO(struct app_rules, forward)},
    {"unpacks", LIST_OF(&shape_place), INTO(struct app_rules, unpacks)},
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
