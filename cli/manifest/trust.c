/* manifest trust. */
#include "launcher/trust/trust.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/manifest/file.h"
#include "cli/page/page.h"

static int list_trusted(bool as_json)
{
    AUTO(json_t) *rows = trust_list();
    if (as_json)
        json_print_ascii(rows);
    for (size_t i = 0; !as_json && i < json_array_size(rows); i++)
        print_line(stdout, "%s  %s", member_text(json_array_get(rows, i), "hash"),
                   member_text(json_array_get(rows, i), "path"));
    return 0;
}

/* The file may be gone or broken by now. */
static int forget(struct manifest_file *file)
{
    struct error error;
    if (!manifest_file_find(file, &error))
        return report(&error, EXIT_USAGE);
    file->manifest = manifest_load(file->path, NULL, &error);
    const char *hash = file->manifest ? file->manifest->hash : NULL;
    return trust_forget(file->path, hash, &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
}

static int run_trust(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    const char *expected = NULL;
    bool forgetting = false, listing = false, as_json = false;
    const struct flag flags[] = {
        MANIFEST_FILE_FLAGS(file),     {"expect-hash", .value = &expected}, {"forget", .present = &forgetting},
        {"list", .present = &listing}, {"json", .present = &as_json},       {0},
    };
    struct error error;
    if (!options_parse(argc, argv, flags, &file.operands, false, &error))
        return report(&error, EXIT_USAGE);
    if (listing || forgetting)
        return listing ? list_trusted(as_json) : forget(&file);
    int status = manifest_file_load(&file);
    if (status)
        return status;
    if ((expected && !manifest_expect(file.manifest, expected, &error)) ||
        !trust_record(file.manifest, file.path, &error))
        return report(&error, EXIT_CHECK_FAILED);
    puts(file.manifest->hash);
    return 0;
}

const struct command command_manifest_trust = {
    "manifest trust", MANIFEST_FILE_USAGE " [--expect-hash H] [--forget] | --list [--json]",
    "Record a manifest's hash, so that it starts without --expect-hash", run_trust};
