/* manifest new. */
#include "cli/command.h"
#include "cli/manifest/file.h"
#include "cli/manifest/template.h"

#include <stdio.h>

static int run_new(int argc, char **argv)
{
    AUTO_LIST presets = {0};
    struct template_choices choices = {.presets = &presets};
    const struct flag flags[] = {
        {"app", .value = &choices.app},     {"id", .value = &choices.id},
        {"preset", .values = &presets},     {"workspace", .value = &choices.workspace},
        {"auth", .value = &choices.auth},   {"upstream", .value = &choices.upstream},
        {"mount", .value = &choices.mount}, {0},
    };
    struct error error;
    AUTO(json_t) *json = options_parse(argc, argv, flags, NULL, false, &error) ? template_fill(&choices, &error) : NULL;
    if (!json)
        return report(&error, EXIT_USAGE);
    AUTO_BUFFER text = {0};
    manifest_format(json, &text);
    fputs(buffer_text(&text), stdout);
    return 0;
}

const struct command command_manifest_new = {
    "manifest new",
    "[--app claude-code|generic] [--preset NAME]... [--auth x-api-key|bearer] [--upstream URL]\n"
    "         [--mount fuse|bind|readonly] [--id TEXT] [--workspace DIR]",
    "Print a complete manifest for this machine and workspace", run_new};
