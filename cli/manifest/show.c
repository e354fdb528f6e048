/* manifest show. */
#include "base/embed.h"
#include "cli/command.h"
#include "cli/manifest/describe.h"
#include "cli/manifest/file.h"
#include "cli/page/page.h"

EMBEDDED(manifest_html);
EMBEDDED(canonical_js);
EMBEDDED(manifest_js);

static json_t *edges_of(const struct manifest *manifest)
{
    json_t *edges = json_object();
    for (enum role_id caller = ROLE_LAUNCHER; caller < ROLE_COUNT; caller++) {
        if (caller != ROLE_LAUNCHER && !manifest->has[caller])
            continue;
        json_t *callees = json_array();
        for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++)
            if (manifest_allows(manifest, caller, callee))
                json_array_append_new(callees, json_string(role_name(callee)));
        json_object_set_new(edges, role_name(caller), callees);
    }
    return edges;
}

static int run_show(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    bool all = false, as_json = false, as_html = false, only_path = false;
    const char *out = NULL;
    const struct flag flags[] = {
        MANIFEST_FILE_FLAGS(file),
        {"all", .present = &all},
        {"json", .present = &as_json},
        {"html", .present = &as_html},
        {"file", .present = &only_path},
        {"out", .value = &out},
        {0},
    };
    int status = manifest_file_open(&file, argc, argv, flags);
    if (status)
        return status;
    if (as_json + as_html + only_path > 1 || (out && !as_html))
        return say("choose one of --json, --html [--out FILE] and --file"), EXIT_USAGE;
    const struct manifest *manifest = file.manifest;
    if (only_path)
        return puts(file.path) < 0;
    if (!as_json && !as_html)
        return describe_print(manifest, !all, stdout), 0;

    AUTO(json_t) *data = json_pack("{s:s, s:s, s:o, s:o}", "id", manifest->id, "hash", manifest->hash, "edges",
                                   edges_of(manifest), "sections", describe_manifest(manifest, false));
    if (as_json)
        return json_print_ascii(data), 0;
    AUTO_BUFFER text = {0};
    manifest_format(manifest->json, &text);
    json_object_set_new(data, "text", json_bytes(text.data, text.length));
    const struct page page = {
        "SHarness manifest", embedded_manifest_html, {embedded_canonical_js, embedded_manifest_js}};
    return page_write(&page, data, out, file.path);
}

const struct command command_manifest_show = {"manifest show",
                                              MANIFEST_FILE_USAGE " [--all | --json | --html [--out FILE] | --file]",
                                              "Say in plain words what a manifest allows", run_show};
