#include "policy/sections.h"

static const struct field profile_fields[] = {
    {"policy", &shape_offline_layers, true},
    {"notes", &shape_free_text},
    {"net", &shape_boolean},
    {"keep_background", &shape_boolean},
    {"approve", &shape_boolean},
    {"timeout_s", &shape_count},
    {"env", &shape_environment},
    {"grants", &shape_grants},
    {0},
};

static void check_default_profile(struct inspection *inspection, const json_t *bash)
{
    const char *name = member_text(bash, "default_profile");
    if (name && !json_object_get(json_object_get(bash, "profiles"), name))
        inspection_problem(inspection, "default_profile '%s' is not among the profiles", name);
}

static const struct field bash_fields[] = {
    DAEMON_FIELDS,
    {"default_profile", &shape_name},
    {"profiles", MAP_OF(&shape_name, SHAPE(.type = SHAPE_OBJECT, .fields = profile_fields))},
    {0},
};
const struct shape shape_bash = {.type = SHAPE_OBJECT, .fields = bash_fields, .check = check_default_profile};
