/* manifest hash and manifest check. */
#include "cli/command.h"
#include "cli/manifest/file.h"

#include <stdio.h>

static int run_hash(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    int status = manifest_file_open(&file, argc, argv, (const struct flag[]){MANIFEST_FILE_FLAGS(file), {0}});
    if (status == 0)
        puts(file.manifest->hash);
    return status;
}

const struct command command_manifest_hash = {"manifest hash", MANIFEST_FILE_USAGE, "Print a manifest's hash",
                                              run_hash};

static int run_check(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    bool as_json = false, unreadable = false;
    const struct flag flags[] = {MANIFEST_FILE_FLAGS(file), {"json", .present = &as_json}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &file.operands, false, &error) || !manifest_file_find(&file, &error))
        return report(&error, EXIT_USAGE);
    AUTO(json_t) *json = document_load(file.path, &unreadable, &error);
    if (unreadable || (!json && !as_json))
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    AUTO_LIST problems = {0};
    if (json && schema_check(&shape_manifest, json, &problems))
        file.manifest = manifest_from_json(json, &error);
    if (!file.manifest && !problems.count)
        list_add(&problems, error.text);

    if (as_json) {
        AUTO(json_t) *result = json_pack("{s:b, s:s?, s:o}", "ok", !problems.count, "hash",
                                         problems.count ? NULL : file.manifest->hash, "problems", json_list(&problems));
        json_print(result);
    } else if (!problems.count) {
        printf("ok %s\n", file.manifest->hash);
    }
    for (size_t i = 0; !as_json && i < problems.count; i++)
        say("%s: %s", file.path, problems.items[i]);
    return problems.count ? EXIT_CHECK_FAILED : 0;
}

const struct command command_manifest_check = {"manifest check", MANIFEST_FILE_USAGE " [--json]",
                                               "List every problem in a manifest, with its JSON path", run_check};
