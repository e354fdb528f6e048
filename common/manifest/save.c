/* A manifest as a file that people read. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "manifest/edit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { LINE_WIDTH = 110, INDENT = 2 };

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

/* The folder is locked, since saving replaces the file. Where locks do not exist, edits go ahead without one. */
int manifest_lock(const char *path, bool waits)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *parent = path_parent(real ? real : path);
    int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | (waits ? 0 : LOCK_NB)) < 0 && errno == EWOULDBLOCK)
        fd_close(&folder);
    return folder;
}
