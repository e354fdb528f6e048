/* sharness.bash --views: builds the view of each named profile from an amended manifest, and sends it to the spawner.
 */
#include "base/file.h"
#include "base/process.h"
#include "bash/server/site.h"
#include "session/link.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

/* A command can stop the process that builds, and a path can lie on a mount that never answers. */
enum { LONGEST_BUILD_SECONDS = 20 };

/* `argument` is NAME=LINK,USER,PIDS: a profile and three descriptors. */
static bool send_view(const struct manifest *manifest, const struct site *site, char *argument, struct error *error)
{
    char *name = strsep(&argument, "=");
    struct profile profile = {.rules = manifest_profile(manifest, name)};
    if (!profile.rules || !argument)
        return fail(error, "there is no profile %s", name);
    profile.reaches_net = manifest_reaches_net(manifest, profile.rules);
    int link = (int)strtol(argument, &argument, 10), handles[LINK_HANDLES] = {-1, -1, -1};
    for (size_t i = LINK_USER_NAMESPACE; i < LINK_HANDLES && *argument == ','; i++)
        handles[i] = (int)strtol(argument + 1, &argument, 10);
    AUTO_SANDBOX sandbox = {0};
    return site_plan(site, manifest, &profile, &sandbox, error) && link_send_view(&sandbox, link, handles, error);
}

int views_main(int argc, char **argv)
{
    const char *manifest_path = NULL, *session = NULL;
    AUTO_LIST profiles = {0};
    const struct flag flags[] = {{"manifest", .value = &manifest_path, .required = true},
                                 {"session", .value = &session, .required = true},
                                 {"profile", .values = &profiles},
                                 {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    AUTO_MANIFEST *manifest = manifest_load(manifest_path, NULL, &error);
    AUTO_CLOSE int file = manifest ? file_open(session, &error) : -1;
    AUTO_SESSION_INFO info = {0};
    if (file < 0 || !session_info_read(file, &info, &error))
        return report(&error, EXIT_REFUSED);
    alarm(LONGEST_BUILD_SECONDS);
    for (size_t i = 0; i < profiles.count; i++) {
        /* A child for each, since it enters that profile's namespaces for good. */
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            alarm(LONGEST_BUILD_SECONDS);
            bool is_sent = send_view(manifest, &(struct site){&info}, profiles.items[i], &error);
            _exit(is_sent ? 0 : report(&error, EXIT_UNENFORCEABLE));
        }
        if (child < 0 || process_wait(child) != 0)
            return EXIT_UNENFORCEABLE;
    }
    return 0;
}
