/* manifest diff. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/file.h"
#include "cli/page/page.h"
#include "launcher/trust/trust.h"

static int load_trusted(const char *path, struct manifest_file *trusted)
{
    struct error error;
    AUTO(json_t) *json = trust_previous(path);
    if (!json)
        error_set(&error, "no earlier form of %s was trusted: name two files to compare them", path);
    else
        trusted->manifest = manifest_from_json(json, &error);
    if (!trusted->manifest)
        say("%s", error.text);
    return trusted->manifest ? 0 : EXIT_USAGE;
}

static int run_diff(int argc, char **argv)
{
    AUTO_MANIFEST_FILE before = {0};
    AUTO_MANIFEST_FILE after = {0};
    AUTO_LIST named = {0};
    bool as_json = false;
    const struct flag flags[] = {MANIFEST_FILE_FLAGS(after), {"json", .present = &as_json}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &named, false, &error))
        return report(&error, EXIT_USAGE);
    bool two = named.count + (after.given != NULL) > 1;
    before.given = two ? named.items[0] : NULL;
    for (size_t i = two; i < named.count; i++)
        list_add(&after.operands, named.items[i]);
    /* As with diff(1), status 1 means only that they differ. */
    if (manifest_file_load(&after) || (two ? manifest_file_load(&before) : load_trusted(after.path, &before)))
        return EXIT_USAGE;

    AUTO(json_t) *changes = changes_between(before.manifest->json, after.manifest->json);
    if (as_json) {
        AUTO(json_t) *result = json_pack("{s:s, s:s, s:O}", "before", before.manifest->hash, "after",
                                         after.manifest->hash, "changes", changes);
        json_print_ascii(result);
    } else if (json_array_size(changes)) {
        printf("--- %s\n+++ %s\n", before.manifest->hash, after.manifest->hash);
        changes_print(changes, stdout);
    }
    return json_array_size(changes) ? EXIT_CHECK_FAILED : 0;
}

const struct command command_manifest_diff = {"manifest diff", "[OLD] [NEW] [--workspace DIR] [--json]",
                                              "Show the rules that differ from OLD, or from what you last trusted",
                                              run_diff};
