#include "cli/manifest/rewrite.h"

#include "cli/manifest/changes.h"
#include "launcher/trust/trust.h"

#include <stdio.h>

static int save(const struct manifest_file *file, json_t *edited, bool trust, bool is_in_force)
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
    say("saved %s. %s needs the new hash to be trusted", file->path,
        is_in_force ? "The next session" : "A running session keeps its rules; the next one");
    return 0;
}

int edit_file(struct manifest_file *file, manifest_editor *editor, void *context, enum edit_trust trust)
{
    struct error error;
    if (!manifest_file_find(file, &error))
        return report(&error, EXIT_USAGE);
    __attribute__((unused)) AUTO_CLOSE int lock = manifest_lock(file->path, true);
    int status = manifest_file_load(file);
    if (status)
        return status;
    /* Otherwise --trust would also accept whatever else has changed in the file. */
    bool stays_trusted = trust != TRUST_UNTOUCHED && trust_check(file->manifest, file->path, &error);
    if (trust == TRUST_KEPT && !stays_trusted)
        return error_prefix(&error, "--trust keeps trust, and does not give it"), report(&error, EXIT_CHECK_FAILED);
    AUTO(json_t) *edited = json_deep_copy(file->manifest->json);
    if (!editor(edited, context, &error))
        return report(&error, EXIT_CHECK_FAILED);
    if (!json_equal(edited, file->manifest->json))
        return save(file, edited, stays_trusted, trust == TRUST_KEPT_IF_ANY);
    say("%s already says that", file->path);
    puts(file->manifest->hash);
    return 0;
}
