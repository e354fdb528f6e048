#include "workspace/git/ignore.h"

#include "base/path.h"
#include "base/text.h"
#include "manifest/paths.h"
#include "survey/git.h"
#include "workspace/disk.h"
#include "workspace/git/run.h"

#include <string.h>

char *ignore_write_patterns(const char *git_folder)
{
    AUTO_FREE char *file = git_scratch("excludes");
    AUTO_FREE char *own = git_folder ? path_join(git_folder, "info/exclude") : NULL;
    AUTO_BUFFER text = {0};
    const json_t *names = json_object_get(path_defaults(), "dependencies");
    for (size_t i = 0; i < json_array_size(names); i++)
        buffer_printf(&text, "%s\n", json_string_value(json_array_get(names, i)));
    if (own)
        (void)!disk_read(own, LIMIT_GIT_CONFIG_BYTES, &text);
    return disk_write(file, buffer_text(&text), text.length, 0600) ? TAKE(file) : NULL;
}

json_t *ignore_find(const char *top, const char *git_folder, const struct list *paths)
{
    json_t *ignored = map_new();
    AUTO_FREE char *patterns = paths->count ? ignore_write_patterns(git_folder) : NULL;
    if (!patterns)
        return ignored;
    AUTO_FREE char *setting = text_format("core.excludesFile=%s", patterns);
    AUTO_BUFFER input = {0};
    AUTO_BUFFER output = {0};
    for (size_t i = 0; i < paths->count; i++)
        if (buffer_printf(&input, "./%s", paths->items[i]))
            buffer_append(&input, "", 1);
    const struct git_call call = {.work_tree = top, .input = &input, .output = &output};
    struct error none_is_ignored;
    (void)!GIT(&call, &none_is_ignored, "-c", setting, "check-ignore", "--no-index", "--stdin", "-z");
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1)
        if (text_starts(output.data + at, "./"))
            map_set(ignored, output.data + at + strlen("./"), "");
    return ignored;
}
