#include "cli/manifest/file.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/trust/kept.h"

#include <string.h>
#include <sys/stat.h>

enum { LINE_WIDTH = 110, INDENT = 2 };

bool manifest_file_find(struct manifest_file *file, struct error *error)
{
    if (file->operands.count + (file->given != NULL) > 1)
        return fail(error, "name one manifest");
    const char *named = file->operands.count ? file->operands.items[0] : file->given;
    free(file->path);
    file->path = named ? text_copy(named) : kept_manifest_current(file->workspace, error);
    return file->path != NULL;
}

int manifest_file_load(struct manifest_file *file)
{
    struct error error;
    bool unreadable = true;
    if (manifest_file_find(file, &error))
        file->manifest = manifest_load(file->path, &unreadable, &error);
    if (file->manifest)
        return 0;
    return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
}

int manifest_file_open(struct manifest_file *file, int argc, char **argv, const struct flag *flags)
{
    struct error error;
    if (!options_parse(argc, argv, flags, &file->operands, false, &error))
        return report(&error, EXIT_USAGE);
    return manifest_file_load(file);
}

void manifest_file_free(struct manifest_file *file)
{
    list_free(&file->operands);
    free(TAKE(file->path));
    manifest_release(file->manifest);
}

static void format_value(const json_t *value, int depth, size_t used, struct buffer *text);

static void format_member(const char *key, const json_t *value, int depth, bool first, struct buffer *text)
{
    buffer_printf(text, "%s\n%*s", first ? "" : ",", depth * INDENT, "");
    size_t start = text->length;
    if (key) {
        AUTO(json_t) *name = json_string(key);
        AUTO_FREE char *quoted = must(json_dumps(name, JSON_ENCODE_ANY));
        buffer_printf(text, "%s: ", quoted);
    }
    format_value(value, depth, (size_t)depth * INDENT + text->length - start, text);
}

static void format_value(const json_t *value, int depth, size_t used, struct buffer *text)
{
    AUTO_FREE char *flat = must(json_dumps(value, JSON_ENCODE_ANY));
    if (used + strlen(flat) < LINE_WIDTH || (!json_object_size(value) && !json_array_size(value))) {
        buffer_append_text(text, flat);
        return;
    }
    buffer_append_text(text, json_is_object(value) ? "{" : "[");
    const char *key;
    json_t *member;
    size_t count = 0;
    json_object_foreach ((json_t *)value, key, member)
        format_member(key, member, depth + 1, count++ == 0, text);
    for (size_t i = 0; i < json_array_size(value); i++)
        format_member(NULL, json_array_get(value, i), depth + 1, i == 0, text);
    buffer_printf(text, "\n%*s%s", depth * INDENT, "", json_is_object(value) ? "}" : "]");
}

void manifest_format(const json_t *json, struct buffer *text)
{
    format_value(json, 0, 0, text);
    buffer_append_text(text, "\n");
}

bool manifest_save(const char *path, json_t *json, struct error *error)
{
    AUTO_MANIFEST *checked = manifest_from_json(json, error);
    if (!checked)
        return fail_within(error, "%s is left as it was, because the result would be refused", path);
    AUTO_BUFFER text = {0};
    manifest_format(json, &text);
    if (text.length > LIMIT_DOCUMENT_BYTES)
        return fail(error, "%s is left as it was, because it would pass %zu bytes", path, LIMIT_DOCUMENT_BYTES);
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status = {.st_mode = S_IFREG | 0600};
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || !real))
        return fail(error, "%s is not a regular file", path);
    return file_replace(real ? real : path, text.data, text.length, status.st_mode & 0777, error);
}

json_t *embedded_json(const char *text)
{
    return must(json_loads(text, JSON_REJECT_DUPLICATES, NULL));
}
