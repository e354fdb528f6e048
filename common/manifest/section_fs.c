#include "base/path.h"
#include "base/text.h"
#include "manifest/sections.h"

#include <string.h>

/* A glob that can match nothing would be a rule that silently does not hold. */
static void check_glob(struct inspection *inspection, const json_t *value)
{
    const char *glob = json_string_value(value);
    AUTO_FREE char *absolute = text_format("/%.*s", (int)(strlen(glob) - text_ends(glob, "/")), glob);
    if (glob[0] == '/' || text_starts(glob, "~/") || !path_is_normal(absolute))
        inspection_problem(inspection, "must be relative to the workspace, with no '.', '..' or '//'");
    else if (glob[0] == '!')
        inspection_problem(inspection,
                           "'!' does not make an exception here; to match a name that starts with it, use '*'");
}

static const struct shape shape_globs = {.type = SHAPE_LIST, .element = SHAPE(.type = SHAPE_TEXT, .check = check_glob)};

static const struct field fs_fields[] = {
    DAEMON_FIELDS,
    {"mount", ONE_OF("fuse", "bind", "readonly")},
    {"hide", &shape_globs},
    {"protect", &shape_globs},
    {"allow_secrets", &shape_globs},
    {"exec_bits", &shape_boolean},
    {"max_file_mb", &shape_count},
    {"max_files", &shape_count},
    {0},
};
const struct shape shape_fs = {.type = SHAPE_OBJECT, .fields = fs_fields};
