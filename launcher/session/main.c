/* sharness.launcher: starts, watches and ends one session, from outside every sandbox. */
#include "base/options.h"
#include "base/process.h"
#include "launcher/panel/keys.h"
#include "launcher/session/session.h"
#include "launcher/session/usage.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (options_want_help(argc, argv))
        return printf("usage: sharness.launcher " LAUNCH_USAGE "\n") < 0;
    process_fill_streams();
    struct launch launch = {0};
    const char *panel_key = NULL;
    const struct flag flags[] = {
        {"manifest", .value = &launch.manifest, .required = true},
        {"expect-hash", .value = &launch.hash},
        {"root-key", .value = &launch.root_key},
        {"workspace", .value = &launch.workspace},
        {"add-dir", .values = &launch.folders},
        {"state", .value = &launch.state},
        {"audit", .value = &launch.audit},
        {"secret", .values = &launch.secrets},
        {"stage", .present = &launch.stage},
        {"no-undo", .present = &launch.no_undo},
        {"best-effort", .present = &launch.best_effort},
        {"panel-key", .value = &panel_key},
        {"resume-with", .value = &launch.resume},
        {"summary", .present = &launch.summary},
        {0},
    };
    struct error error;
    bool usable = options_parse(argc, argv, flags, &launch.app, true, &error) &&
                  (launch.app.count || fail(&error, "name the program to run after --")) &&
                  key_parse_name(panel_key ? panel_key : "ctrl-]", &launch.panel_key, &error);
    AUTO_FREE char *own_command =
        usable ? options_as_typed("sharness-ai launch", argv, (size_t)argc - launch.app.count) : NULL;
    launch.resume = launch.resume ? launch.resume : own_command;
    int status = usable ? session_run(&launch) : report(&error, EXIT_REFUSED);
    list_free(&launch.secrets);
    list_free(&launch.folders);
    list_free(&launch.app);
    return status;
}
