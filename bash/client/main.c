/* sharness-bash: stands where bash, sh or a forwarded program would be, and has sharness.bash run the real one. */
#include "base/text.h"
#include "bash/client/client.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define OWN_NAME "sharness-bash"
/* sharness-run LINE [ARGUMENT]...: for an app that starts a program by itself, such as an MCP server or an editor. */
#define LINE_RUNNER "sharness-run"

static const char usage[] = "usage: " OWN_NAME " [--profile NAME] [bash's own arguments]\n"
                            "       " OWN_NAME " [--profile NAME] --mcp\n"
                            "Runs bash in a sandbox of the session, or serves that as the MCP tool run_command.\n";

bool invocation_inherit(struct invocation *invocation, const char *directory, struct error *error)
{
    /* A command that ran in another folder than its caller meant could do harm, so there is no falling back. */
    bool is_absolute = directory && directory[0] == '/';
    AUTO_FREE char *own = is_absolute ? NULL : getcwd(NULL, 0);
    if (!is_absolute && !own)
        return fail_errno(error, "cannot find the working folder; if it was removed, change to another");
    invocation->directory = is_absolute ? text_copy(directory)
                            : directory ? text_format("%s/%s", own, directory)
                                        : TAKE(own);
    for (char **entry = environ; *entry; entry++)
        list_add(&invocation->environment, *entry);
    invocation->umask = umask(0);
    umask(invocation->umask);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur <= UINT32_MAX)
        invocation->descriptors = (uint32_t)limit.rlim_cur;
    return true;
}

/* The connection must not become one of the standard streams. */
static bool fill_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return false;
    return true;
}

/* Returns the index of the first argument that is bash's, or 0 for bad usage. */
static int read_options(int argc, char **argv, const char **profile, bool *serves_mcp)
{
    int at = 1;
    for (; at < argc; at++) {
        if (text_equal(argv[at], "--mcp"))
            *serves_mcp = true;
        else if (text_starts(argv[at], "--profile="))
            *profile = argv[at] + strlen("--profile=");
        else if (!text_equal(argv[at], "--profile"))
            break;
        else if (!(*profile = argv[++at]))
            return 0;
    }
    return *serves_mcp && at < argc ? 0 : at;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_streams())
        return EXIT_USAGE;
    signal(SIGPIPE, SIG_IGN);
    /* A login shell's name starts with a dash. */
    const char *called = program_invocation_short_name, *name = called + (called[0] == '-');
    bool is_own_name = text_equal(name, OWN_NAME), serves_mcp = false;
    bool is_shell = is_own_name || text_equal(name, "bash") || text_equal(name, "sh");
    const char *profile = getenv("SHARNESS_AI_PROFILE");
    profile = text_equal(profile, "") ? NULL : profile;
    int first = is_shell ? read_options(argc, argv, &profile, &serves_mcp) : 1;
    if (!first || (is_own_name && text_equal(argv[1], "--help"))) {
        fputs(usage, first ? stdout : stderr);
        return first ? 0 : EXIT_USAGE;
    }
    if (serves_mcp)
        return mcp_serve(profile);

    bool runs_line = text_equal(name, LINE_RUNNER) && argc > 1;
    AUTO_INVOCATION invocation = {.profile = profile ? text_copy(profile) : NULL,
                                  .program = is_shell || runs_line ? NULL : text_copy(name)};
    list_add(&invocation.arguments, is_own_name || runs_line ? "bash" : is_shell ? argv[0] : name);
    if (runs_line) {
        list_add(&invocation.arguments, "-c");
        list_printf(&invocation.arguments, "%s%s", argv[first++], argc > 2 ? " \"$@\"" : "");
    }
    if (runs_line && argc > 2)
        list_add(&invocation.arguments, "bash");
    for (int i = first; i < argc; i++)
        list_add(&invocation.arguments, argv[i]);
    struct error error;
    return invocation_inherit(&invocation, NULL, &error) ? attach_run(&invocation) : report(&error, EXIT_UNENFORCEABLE);
}
