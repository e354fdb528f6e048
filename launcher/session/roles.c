/* What each role and the bridge is told and handed when the launcher starts it. */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/socket.h"
#include "launcher/session/session.h"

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

void inheritance_free(struct inheritance *inheritance)
{
    list_free(&inheritance->arguments);
    while (inheritance->fd_count)
        close(inheritance->fds[--inheritance->fd_count]);
    free(TAKE(inheritance->fds));
}

static int pack(const json_t *json, struct error *error)
{
    AUTO_FREE char *text = must(json_dumps(json, JSON_COMPACT));
    return fd_from_memory(text, strlen(text), error);
}

/* The members are those of `session` in role/role.h. */
static json_t *describe_session(const struct session *session, enum role_id role, struct inheritance *inheritance)
{
    struct account account = account_unused();
    if (role == ROLE_FS) {
        account.file_uid = session->guest.file_uid;
        account.file_gid = session->guest.file_gid;
    }
    AUTO_FREE char *own = account_format(&account);
    AUTO_FREE char *guest = account_format(&session->guest);
    json_t *json =
        json_pack("{s:s, s:s, s:s, s:s*, s:s, s:s*}", "account", own, "guest_account", guest, "state", session->state,
                  "manifest_path", session->manifest_path, "folder", session->folder, "trust", session->trust);
    if (role != ROLE_FS && role != ROLE_BASH)
        return json;
    int fd = -1;
    const struct list *extras = workspace_extras(session->workspace, role);
    json_object_set_new(json, "workspace_source", json_string(workspace_source(session->workspace, role)));
    json_object_set_new(json, "workspace_extras", extras ? json_list(extras) : json_array());
    json_t *described = workspace_describe(session->workspace, role, &fd);
    json_object_set_new(json, "workspace", described);
    if (fd >= 0) {
        pass_descriptor(inheritance, fd = fcntl(fd, F_DUPFD_CLOEXEC, 0));
        json_object_set_new(described, "fuse", json_integer(fd));
    }
    list_printf(&inheritance->arguments, "--workspace=%s", session->workspace_path);
    return json;
}

bool role_launch(struct session *session, enum role_id role, struct inheritance *inheritance, struct error *error)
{
    list_printf(&inheritance->arguments, "--expect-hash=%s", session->manifest->hash);
    if (session->launch->best_effort)
        list_add(&inheritance->arguments, "--best-effort");
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++)
        if (manifest_allows(session->manifest, role, callee))
            list_printf(&inheritance->arguments, "--peer=%s=unix:%s/%s/socket", role_name(callee), session->folder,
                        role_name(callee));
    AUTO(json_t) *description = describe_session(session, role, inheritance);
    if (!description)
        return fail(error, "the paths of the manifest and the state folder must be valid UTF-8");
    return inheritance_add(inheritance, "identity", fd_take(&session->identities[role])) &&
           inheritance_add(inheritance, "manifest", pack(session->manifest->json, error)) &&
           inheritance_add(inheritance, "session", pack(description, error)) &&
           daemon_start(session, role, inheritance, error);
}

/* Only the callers' sandboxes have the socket's folder in their view. */
static int listen_for(const struct session *session, enum role_id role, struct error *error)
{
    AUTO_FREE char *folder = text_format("%s/%s", session->folder, role_name(role));
    AUTO_FREE char *address = text_format("unix:%s/socket", folder);
    if (mkdir(folder, 0700) < 0 || chmod(folder, 0755) < 0)
        return error_set_errno(error, "cannot make %s", folder), -1;
    return socket_listen(address, error);
}

bool roles_start(struct session *session, struct error *error)
{
    struct inheritance inheritances[ROLE_COUNT] = {[ROLE_KMS] = session->secrets};
    session->secrets = (struct inheritance){0};
    bool started = true;
    for (enum role_id role = ROLE_KMS; started && role < ROLE_COUNT; role++)
        if (session->manifest->has[role])
            started = inheritance_add(&inheritances[role], "listen", listen_for(session, role, error));
    /* fs is first because the app's sandbox waits for it. */
    static const enum role_id order[] = {ROLE_FS, ROLE_BASH, ROLE_NET, ROLE_LLM, ROLE_KMS};
    for (size_t i = 0; i < COUNT(order); i++) {
        if (started && session->manifest->has[order[i]])
            started = role_launch(session, order[i], &inheritances[order[i]], error);
        inheritance_free(&inheritances[order[i]]);
    }
    return started;
}
