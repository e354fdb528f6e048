#include "policy/sections.h"

static const struct field fs_fields[] = {
    DAEMON_FIELDS,
    {"mount", ONE_OF("fuse", "bind", "readonly")},
    {"hide", &shape_texts},
    {"protect", &shape_texts},
    {"allow_secrets", &shape_texts},
    {"exec_bits", &shape_boolean},
    {"max_file_mb", &shape_count},
    {"max_files", &shape_count},
    {0},
};
const struct shape shape_fs = {.type = SHAPE_OBJECT, .fields = fs_fields};
