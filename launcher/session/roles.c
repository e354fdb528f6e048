/* What each role and the bridge is told and handed when the launcher starts it. */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/socket.h"
#include "launcher/session/session.h"
#include "session/guest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static void pass_descriptor(struct inheritance *inheritance, int fd)
{
    inheritance->fds = array_grow(inheritance->fds, inheritance->fd_count, sizeof *inheritance->fds);
    inheritance->fds[inheritance->fd_count++] = fd;
}

bool inheritance_add(struct inheritance *inheritance, const char *flag, int fd)
{
    if (fd < 0)
        return false;
    list_printf(&inheritance->arguments, "--%s=fd:%d", flag, fd);
    pass_descriptor(inheritance, fd);
    return true;
}

int inheritance_share(struct inheritance *inheritance, int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    pass_descriptor(inheritance, copy);
    return copy;
}

void inheritance_free(struct inheritance *inheritance)
{
    list_free(&inheritance->arguments);
    while (inheritance->fd_count)
        close(inheritance->fds[--inheritance->fd_count]);
    free(TAKE(inheritance->fds));
}

int manifest_seal(const struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *text = must(json_dumps(manifest->json, JSON_COMPACT));
    return fd_from_memory(text, strlen(text), error);
}

/* Returns the number that it is inherited under, or 0. */
static uint32_t pass_if_open(struct inheritance *inheritance, int fd)
{
    if (fd < 0)
        return 0;
    pass_descriptor(inheritance, fd);
    return (uint32_t)fd;
}

/* Opened for reading alone: a mapping that is made before the table is sealed could otherwise become writable. */
static uint32_t pass_values(const struct session_info *info, struct inheritance *inheritance)
{
    AUTO_FREE char *path = text_format("/proc/self/fd/%u", info->values);
    return pass_if_open(inheritance, open(path, O_RDONLY | O_CLOEXEC));
}

static void pass_workspace(struct workspace *workspace, enum role_id role, struct inheritance *inheritance,
                           struct session_info *info)
{
    if (role == ROLE_BASH)
        info->lifeline = pass_if_open(inheritance, fcntl(workspace->lifeline, F_DUPFD_CLOEXEC, 0));
    if (role == ROLE_FS)
        info->fuse = pass_if_open(inheritance, fd_take(&workspace->fuse));
}

static int describe_session(struct session *session, enum role_id role, struct inheritance *inheritance,
                            struct error *error)
{
    struct session_info info = session->info;
    AUTO_LIST passed = {0};
    AUTO_LIST links = {0};
    for (size_t i = 0; role == ROLE_BASH && i < session->manifest->bash.profiles.count; i++) {
        int link = guests_link(&session->guests, i, error);
        if (link < 0)
            return -1;
        list_printf(&links, "%u", pass_if_open(inheritance, link));
    }
    info.links = links;
    bool filters = role != ROLE_KMS && role != ROLE_APP;
    info.values = filters ? pass_values(&session->info, inheritance) : 0;
    if (filters && !info.values)
        return error_set_errno(error, "cannot pass on the table of known values"), -1;
    if (role == ROLE_BASH) {
        guest_variables_for_commands(session->manifest, &passed);
        info.passed = passed;
    }
    AUTO_FREE struct session_info *added = allocate((info.added_count + 1) * sizeof *added);
    info.added = added;
    pass_workspace(&session->workspaces[0], role, inheritance, &info);
    for (size_t i = 0; i < info.added_count; i++) {
        added[i] = session->info.added[i];
        pass_workspace(&session->workspaces[i + 1], role, inheritance, &added[i]);
    }
    if (role == ROLE_FS || role == ROLE_BASH)
        list_printf(&inheritance->arguments, "--workspace=%s", info.workspace);
    return session_info_seal(&info, error);
}

bool role_launch(struct session *session, enum role_id role, struct inheritance *inheritance, struct error *error)
{
    list_printf(&inheritance->arguments, "--expect-hash=%s", session->manifest->hash);
    if (session->launch->best_effort)
        list_add(&inheritance->arguments, "--best-effort");
    if (session->has_panel)
        list_add(&inheritance->arguments, "--panel");
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++)
        if (manifest_allows(session->manifest, role, callee))
            list_printf(&inheritance->arguments, "--peer=%s=unix:%s/%s/socket", role_name(callee), session->info.folder,
                        role_name(callee));
    return inheritance_add(inheritance, "identity", fd_take(&session->identities[role])) &&
           inheritance_add(inheritance, "manifest", manifest_seal(session->manifest, error)) &&
           inheritance_add(inheritance, "session", describe_session(session, role, inheritance, error)) &&
           daemon_start(session, role, inheritance, error);
}

/* Only the callers' sandboxes have the socket's folder in their view. */
int role_listen(const struct session *session, enum role_id role, struct error *error)
{
    AUTO_FREE char *folder = text_format("%s/%s", session->info.folder, role_name(role));
    AUTO_FREE char *address = text_format("unix:%s/socket", folder);
    if (mkdir(folder, 0700) < 0 || chmod(folder, 0755) < 0)
        return error_set_errno(error, "cannot make %s", folder), -1;
    return socket_listen(address, error);
}

/* `roles` ends with ROLE_NONE. All listen before any starts, since a caller's view holds its callee's folder. */
static bool start_each(struct session *session, const enum role_id *roles, struct inheritance inheritances[ROLE_COUNT],
                       struct error *error)
{
    bool started = true;
    for (const enum role_id *role = roles; started && *role != ROLE_NONE; role++)
        if (session->manifest->has[*role])
            started = inheritance_add(&inheritances[*role], "listen", role_listen(session, *role, error));
    for (const enum role_id *role = roles; *role != ROLE_NONE; role++) {
        if (started && session->manifest->has[*role])
            started = role_launch(session, *role, &inheritances[*role], error);
        inheritance_free(&inheritances[*role]);
    }
    return started;
}

bool roles_start_outside(struct session *session, struct error *error)
{
    struct inheritance inheritances[ROLE_COUNT] = {[ROLE_KMS] = session->secrets};
    session->secrets = (struct inheritance){0};
    return start_each(session, (const enum role_id[]){ROLE_NET, ROLE_LLM, ROLE_KMS, ROLE_NONE}, inheritances, error);
}

/* fs is first because the app's sandbox may wait for it. */
bool roles_start_inside(struct session *session, struct error *error)
{
    struct inheritance inheritances[ROLE_COUNT] = {0};
    return start_each(session, (const enum role_id[]){ROLE_FS, ROLE_BASH, ROLE_NONE}, inheritances, error);
}
