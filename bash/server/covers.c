#include "bash/server/covers.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/workspace.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>

enum { USER_NAMESPACE, MOUNT_NAMESPACE, DESCRIPTION, PASSED_COUNT };

static void on_finding(void *context, json_t *finding, bool fatal)
{
    (void)context;
    say("%s", member_text(finding, "message"));
    audit_note("workspace", finding);
    if (fatal)
        _exit(EXIT_UNENFORCEABLE);
}

static void on_closed(evutil_socket_t fd, short what, void *loop)
{
    (void)fd, (void)what;
    event_base_loopbreak(loop);
}

static bool send_description(int channel, const struct workspace *workspace, struct error *error)
{
    AUTO(json_t) *description = json_pack("{s:s, s:o}", "source", workspace_source(workspace, ROLE_BASH), "extras",
                                          json_list(workspace_extras(workspace, ROLE_BASH)));
    AUTO_FREE char *text = must(json_dumps(description, JSON_COMPACT));
    AUTO_CLOSE int user = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int file = fd_from_memory(text, strlen(text), error);
    return message_send(channel, "", 1, (int[]){user, mounts, file}, PASSED_COUNT) ||
           fail_errno(error, "cannot pass on the workspace's mounts");
}

static char *make_scratch(const struct site *site, struct error *error)
{
    const char *parent = site->guest.state ? site->guest.state : getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    AUTO_FREE char *name = path_join(parent, "sharness-mounts-XXXXXX");
    char *real = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!real)
        error_set_errno(error, "cannot make a folder in %s (--state names another place)", parent);
    return real;
}

/* Not tree_remove: were the workspace still mounted in there, that would empty it. */
static void remove_scratch(const char *scratch)
{
    DIR *listing = opendir(scratch);
    for (const struct dirent *child; listing && (child = readdir(listing));)
        if (!path_is_dots(child->d_name))
            unlinkat(dirfd(listing), child->d_name, child->d_type == DT_DIR ? AT_REMOVEDIR : 0);
    if (listing)
        closedir(listing);
    umount2(scratch, MNT_DETACH);
    rmdir(scratch);
}

static _Noreturn void keep(const struct role *role, const struct site *site, int channel)
{
    /* A signal to the whole service must not take the covers away while commands still run. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    process_close_others(&channel, 1);
    struct error error;
    char *scratch = make_scratch(site, &error);
    struct workspace_options options = {.manifest = role->manifest,
                                        .path = role->workspace,
                                        .scratch = scratch,
                                        .account = site->guest.account,
                                        .best_effort = role->sandbox.best_effort};
    struct workspace *workspace = scratch ? workspace_open(&options, &error) : NULL;
    if (workspace && send_description(channel, workspace, &error)) {
        struct event_base *loop = must(event_base_new());
        workspace_watch(workspace, loop, on_finding, NULL);
        if (event_base_once(loop, channel, EV_READ, on_closed, loop, NULL) == 0)
            event_base_dispatch(loop);
    } else {
        send(channel, error.text, sizeof error.text, MSG_NOSIGNAL);
    }
    workspace_close(workspace);
    if (scratch)
        remove_scratch(scratch);
    _exit(0);
}

static bool join(const int passed[PASSED_COUNT], struct site *site, struct error *error)
{
    AUTO_BUFFER text = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if ((!account_is_root() && setns(passed[USER_NAMESPACE], CLONE_NEWUSER) < 0) ||
        setns(passed[MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot enter the workspace's namespaces");
    if (directory && chdir(directory) < 0 && errno != EACCES)
        return fail_errno(error, "cannot return to %s", directory);
    if (!fd_read_all(passed[DESCRIPTION], LIMIT_DOCUMENT_BYTES, &text, error))
        return false;
    AUTO(json_t) *description = must(json_loads(buffer_text(&text), 0, NULL));
    member_list(description, "extras", &site->extras);
    site->guest.workspace_source = site_keep(site, text_copy(member_text(description, "source")));
    return true;
}

int covers_start(const struct role *role, struct site *site, struct error *error)
{
    int channel[2], passed[PASSED_COUNT];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return error_set_errno(error, "cannot cover the workspace"), -1;
    AUTO_CLOSE int near = channel[0];
    if (fork() == 0)
        keep(role, site, channel[1]);
    close(channel[1]);
    size_t count = PASSED_COUNT;
    error_set(error, "the process that covers the workspace ended while it was starting");
    bool joined = message_receive(near, error->text, sizeof error->text, passed, &count) > 0 && count == PASSED_COUNT &&
                  join(passed, site, error);
    while (count)
        close(passed[--count]);
    return joined ? fd_take(&near) : -1;
}
