#include "base/path.h"
#include "cli/command.h"
#include "launcher/session/usage.h"

static int launch(int argc, char **argv)
{
    (void)argc;
    AUTO_FREE char *launcher = path_of_program("sharness.launcher");
    argv[0] = launcher;
    execv(launcher, argv);
    struct error error;
    error_set_errno(&error, "the installation is incomplete: cannot run %s", launcher);
    return report(&error, EXIT_UNENFORCEABLE);
}

const struct command command_launch = {"launch", LAUNCH_USAGE, "Run a program in a full session", launch};
