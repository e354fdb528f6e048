#include "manifest/sections.h"

#include <string.h>

static void check_no_nul(struct inspection *inspection, const json_t *value)
{
    if (strlen(json_string_value(value)) != json_string_length(value))
        inspection_problem(inspection, "a variable's value cannot hold U+0000");
}

static const struct field environment_fields[] = {
    {"set", MAP_OF(&shape_variable, SHAPE(.type = SHAPE_TEXT, .free_text = true, .check = check_no_nul))},
    {"pass", LIST_OF(&shape_variable)},
    {0},
};
const struct shape shape_environment = {.type = SHAPE_OBJECT, .fields = environment_fields};

static const struct field grant_fields[] = {
    {"host_ports", LIST_OF(&shape_port)},
    {"publish_ports", LIST_OF(&shape_port)},
    {"sockets", LIST_OF(&shape_path)},
    {"devices", LIST_OF(&shape_path)},
    {0},
};
const struct shape shape_grants = {.type = SHAPE_OBJECT, .fields = grant_fields};

static const struct field app_fields[] = {
    {"policy", &shape_offline_layers, true},
    {"notes", &shape_free_text},
    {"kind", ONE_OF("generic", "claude-code")},
    {"env", &shape_environment},
    {"forward", LIST_OF(&shape_name)},
    {"grants", &shape_grants},
    {0},
};
const struct shape shape_app = {.type = SHAPE_OBJECT, .fields = app_fields};
