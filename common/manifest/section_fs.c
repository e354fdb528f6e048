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

static const struct shape shape_glob = {.type = SHAPE_TEXT, .check = check_glob};
const struct shape shape_globs = {.type = SHAPE_LIST, .element = &shape_glob};

static const struct field fs_fields[] = {
    DAEMON_FIELDS(struct fs_rules),
    {"mount", ONE_OF([MOUNT_READONLY] = "readonly", [MOUNT_BIND] = "bind", [MOUNT_FUSE] = "fuse"),
     INTO(struct fs_rules, mount)},
    {"reads", ONE_OF([READS_DIRECT] = "direct", [READS_SERVED] = "served"), INTO(struct fs_rules, reads)},
    {"hide", &shape_globs, INTO(struct fs_rules, hide)},
    {"protect", &shape_globs, INTO(struct fs_rules, protect)},
    {"allow_secrets", &shape_globs, INTO(struct fs_rules, allow_secrets)},
    {"append_only", &shape_globs, INTO(struct fs_rules, append_only)},
    {"max_bytes", MAP_OF(&shape_glob, &shape_count), INTO(struct fs_rules, max_bytes)},
    {"exec_bits", &shape_boolean, INTO(struct fs_rules, exec_bits)},
    {"max_file_mb", &shape_count, INTO(struct fs_rules, max_file_mb)},
    {"max_files", &shape_count, INTO(struct fs_rules, max_files)},
    {0},
};
const struct shape shape_fs = {.type = SHAPE_OBJECT, .fields = fs_fields};
