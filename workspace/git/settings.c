#include "workspace/git/settings.h"

#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"
#include "workspace/git/run.h"

#include <string.h>

json_t *settings_parse(const struct buffer *file, struct error *error)
{
    AUTO_BUFFER listing = {0};
    const struct git_call call = {.input = file, .output = &listing};
    if (file->length && !GIT(&call, error, "config", "--file", "-", "--no-includes", "--list", "--null"))
        return NULL;
    json_t *settings = map_new();
    for (size_t at = 0, length; at < listing.length; at += length + 1) {
        char *value = listing.data + at;
        length = strlen(value);
        const char *key = strsep(&value, "\n");
        if (!json_object_get(settings, key))
            json_object_set_new_nocheck(settings, key, json_array());
        json_array_append_new(json_object_get(settings, key), json_string_nocheck(value ? value : "true"));
    }
    return settings;
}

bool settings_set(struct buffer *file, const char *key, const json_t *values, struct error *error)
{
    AUTO_FREE char *path = git_scratch("config");
    const struct git_call call = {0};
    if (!disk_write(path, buffer_text(file), file->length, 0600))
        return fail_errno(error, "cannot copy a config");
    /* It fails if the key is not there. */
    if (!json_array_size(values))
        (void)!GIT(&call, error, "config", "--file", path, "--unset-all", "--", key);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!GIT(&call, error, "config", "--file", path, i ? "--add" : "--replace-all", "--", key,
                 json_string_value(json_array_get(values, i))))
            return false;
    buffer_free(file);
    return disk_read(path, LIMIT_GIT_CONFIG_BYTES, file) || fail_errno(error, "cannot read a config");
}

bool settings_are_inert(const char *key, const json_t *values, bool is_new)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!git_setting_is_inert(key, json_string_value(json_array_get(values, i)), is_new))
            return false;
    return git_setting_is_inert(key, NULL, is_new);
}

static void append_quoted(struct buffer *file, const char *text, size_t length)
{
    buffer_append_text(file, "\"");
    for (size_t i = 0; i < length; i++)
        buffer_printf(file, "%s%c", strchr("\"\\\n", text[i]) ? "\\" : "", text[i] == '\n' ? 'n' : text[i]);
    buffer_append_text(file, "\"");
}

static void append_section(struct buffer *file, const char *key, const json_t *values)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    if (!first)
        return;
    bool ends_line = !file->length || file->data[file->length - 1] == '\n';
    buffer_printf(file, "%s[%.*s%s", ends_line ? "" : "\n", (int)(first - key), key, first == last ? "" : " ");
    if (first != last)
        append_quoted(file, first + 1, (size_t)(last - first - 1));
    buffer_append_text(file, "]\n");
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        buffer_printf(file, "\t%s = ", last + 1);
        append_quoted(file, json_string_value(value), json_string_length(value));
        buffer_append_text(file, "\n");
    }
}

bool settings_keep_inert(const struct buffer *file, struct buffer *kept)
{
    struct error ignored;
    AUTO(json_t) *settings = settings_parse(file, &ignored);
    bool is_inert = settings;
    const char *key;
    json_t *values;
    json_object_foreach (settings, key, values)
        if (settings_are_inert(key, values, true))
            append_section(kept, key, values);
        else
            is_inert = false;
    return is_inert;
}

void settings_read_format(const char *git_folder, struct git_format *format)
{
    AUTO_FREE char *path = path_join(git_folder, "config");
    AUTO_BUFFER file = {0};
    struct error ignored;
    /* Asking git costs a process, and few repositories have either. */
    if (!disk_read(path, LIMIT_GIT_CONFIG_BYTES, &file) ||
        (!strcasestr(buffer_text(&file), "sha256") && !strcasestr(buffer_text(&file), "promisor")))
        return;
    AUTO(json_t) *settings = settings_parse(&file, &ignored);
    const char *key;
    json_t *values;
    json_object_foreach (settings, key, values) {
        const char *value = json_string_value(json_array_get(values, json_array_size(values) - 1));
        format->is_sha256 |= text_equal(key, "extensions.objectformat") && text_equal(value, "sha256");
        format->is_partial |= glob_name("remote.*.promisor", key) && text_equal(value, "true");
    }
}
