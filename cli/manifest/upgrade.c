/* manifest upgrade. */
#include "cli/manifest/upgrade.h"

#include "base/embed.h"
#include "cli/command.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/merge.h"
#include "cli/manifest/rewrite.h"
#include "manifest/ruleset.h"

EMBEDDED(upgrade_json);

/* Every manifest that is made now has both keys, so what such a one lacks, the person has taken out. */
bool upgrade_is_due(const json_t *manifest)
{
    const json_t *fs = json_object_get(json_object_get(manifest, "components"), "fs");
    return !json_object_get(manifest, "ask") || (fs && !json_object_get(fs, "exec_bits"));
}

void upgrade_withhold_rows(const json_t *manifest, json_t *rules)
{
    AUTO(json_t) *upgrade = embedded_json(embedded_upgrade_json);
    if (upgrade_is_due(manifest))
        ruleset_edit_list(rules, "hosts", json_object_get(upgrade, "newer_preset_rows"), RULES_REMOVE);
}

static bool apply(json_t *manifest, void *context, struct error *error)
{
    (void)context, (void)error;
    AUTO(json_t) *upgrade = embedded_json(embedded_upgrade_json);
    AUTO(json_t) *removed = json_object();
    struct merge merge = {removed};
    json_t *after = json_object_get(upgrade, "after");
    if (json_object_get(manifest, "ask"))
        json_object_del(after, "ask");
    if (upgrade_is_due(manifest))
        merge_into(&merge, manifest, json_object_get(upgrade, "before"), after);
    for (size_t i = 0; i < merge.kept.count; i++)
        say("%s stays as you have it", merge.kept.items[i]);
    list_free(&merge.kept);
    AUTO_LIST parts = {0};
    setup_part_names(&parts);
    if (!json_object_get(manifest, "setup"))
        edit_add_texts(manifest, "setup", &parts);
    return true;
}

static int run_upgrade(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    bool trust = false, only_shows = false;
    const struct flag flags[] = {
        MANIFEST_FILE_FLAGS(file), {"trust", .present = &trust}, {"dry-run", .present = &only_shows}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &file.operands, false, &error))
        return report(&error, EXIT_USAGE);
    if (!only_shows)
        return edit_file(&file, apply, NULL, trust ? TRUST_KEPT : TRUST_UNTOUCHED);
    int status = manifest_file_load(&file);
    if (status)
        return status;
    AUTO(json_t) *edited = json_deep_copy(file.manifest->json);
    apply(edited, NULL, &error);
    AUTO(json_t) *changes = changes_between(file.manifest->json, edited);
    changes_print(changes, stdout);
    return 0;
}

const struct command command_manifest_upgrade = {
    "manifest upgrade", MANIFEST_FILE_USAGE " [--dry-run] [--trust]",
    "Add today's defaults to an older manifest, keep your own edits, and show the change", run_upgrade};
