#include "cli/manifest/file.h"

#include "base/text.h"
#include "launcher/trust/kept.h"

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
