#include "manifest/sections.h"

enum { MOST_PROFILES = 64, LONGEST_SECONDS = 30 * 24 * 3600 };

static const struct shape shape_seconds = {.type = SHAPE_INTEGER, .minimum = 1, .maximum = LONGEST_SECONDS};

static const struct field profile_fields[] = {
    GUEST_FIELDS(struct profile_rules),
    {"net", &shape_boolean, INTO(struct profile_rules, net)},
    {"keep_background", &shape_boolean, INTO(struct profile_rules, keep_background)},
    {"unhide", &shape_globs, INTO(struct profile_rules, unhide)},
    {"approve", &shape_boolean, INTO(struct profile_rules, approve)},
    {"approve_timeout_s", &shape_seconds, INTO(struct profile_rules, approve_timeout_s)},
    {"timeout_s", &shape_seconds, INTO(struct profile_rules, timeout_s)},
    {0},
};

static void check_profile(struct inspection *inspection, const json_t *profile)
{
    if (json_object_get(profile, "approve_timeout_s") && !json_object_get(profile, "approve"))
        inspection_problem(inspection, "approve_timeout_s alone asks nobody: add \"approve\": true");
}

static void check_profiles(struct inspection *inspection, const json_t *bash)
{
    const json_t *profiles = json_object_get(bash, "profiles");
    const char *name = member_text(bash, "default_profile");
    if (name && !json_object_get(profiles, name))
        inspection_problem(inspection, "default_profile '%s' is not among the profiles", name);
    if (json_object_size(profiles) > MOST_PROFILES)
        inspection_problem(inspection, "there are %zu profiles, and the limit is %d", json_object_size(profiles),
                           MOST_PROFILES);
}

static const struct field bash_fields[] = {
    DAEMON_FIELDS(struct bash_rules),
    {"default_profile", &shape_name, INTO(struct bash_rules, default_profile)},
    {"profiles", MAP_OF(&shape_name, SHAPE(.type = SHAPE_OBJECT, .fields = profile_fields, .check = check_profile)),
     INTO_ROWS(struct bash_rules, profiles)},
    {0},
};
const struct shape shape_bash = {.type = SHAPE_OBJECT, .fields = bash_fields, .check = check_profiles};
