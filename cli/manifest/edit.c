#include "cli/manifest/edit.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/manifest/changes.h"
#include "launcher/trust/trust.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

json_t *edit_section(json_t *manifest, enum role_id role, struct error *error)
{
    json_t *section =
        json_object_get(role == ROLE_APP ? manifest : json_object_get(manifest, "components"), role_name(role));
    if (!section)
        error_set(error, "the manifest has no %s component: add one with its edges, as `manifest new` shows",
                  role_name(role));
    return section;
}

json_t *edit_object(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

void edit_add(json_t *object, const char *key, json_t *value)
{
    AUTO(json_t) *owned = value;
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    if (!array_holds(json_object_get(object, key), owned))
        json_array_append(json_object_get(object, key), owned);
}

void edit_add_texts(json_t *object, const char *key, const struct list *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        edit_add(object, key, json_text(texts->items[i]));
}

/* The folder is locked, since saving replaces the file. Where locks do not exist, edits go ahead without one. */
static int lock_beside(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *parent = path_parent(real ? real : path);
    int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        flock(folder, LOCK_EX);
    return folder;
}

static int save(const struct manifest_file *file, json_t *edited, bool trust)
{
    struct error error;
    AUTO_MANIFEST *saved = manifest_save(file->path, edited, &error) ? manifest_from_json(edited, &error) : NULL;
    if (!saved)
        return report(&error, EXIT_CHECK_FAILED);
    AUTO(json_t) *changes = changes_between(file->manifest->json, edited);
    changes_print(changes, stderr);
    puts(saved->hash);
    if (trust)
        return trust_record(saved, file->path, &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
    say("saved %s. A running session keeps its rules; the next one needs the new hash to be trusted", file->path);
    return 0;
}

int edit_file(struct manifest_file *file, manifest_editor *editor, void *context, bool trust)
{
    struct error error;
    if (!manifest_file_find(file, &error))
        return report(&error, EXIT_USAGE);
    __attribute__((unused)) AUTO_CLOSE int lock = lock_beside(file->path);
    int status = manifest_file_load(file);
    if (status)
        return status;
    /* Otherwise --trust would also accept whatever else has changed in the file. */
    if (trust && !trust_check(file->manifest, file->path, &error))
        return error_prefix(&error, "--trust keeps trust, and does not give it"), report(&error, EXIT_CHECK_FAILED);
    AUTO(json_t) *edited = json_deep_copy(file->manifest->json);
    if (!editor(edited, context, &error))
        return report(&error, EXIT_CHECK_FAILED);
    if (!json_equal(edited, file->manifest->json))
        return save(file, edited, trust);
    say("%s already says that", file->path);
    puts(file->manifest->hash);
    return 0;
}
