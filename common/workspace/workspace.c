#include "workspace/workspace.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct workspace {
    char *shared, *readonly;
    bool app_writes;
    struct list extras;
};

static bool bind_at(const char *source, const char *place, const struct account *account, uint64_t attributes)
{
    AUTO_CLOSE int from = mount_open(AT_FDCWD, source);
    AUTO_CLOSE int tree = mount_clone(from);
    if (tree < 0 || (account && !account_idmap(account, tree)) || mkdir(place, 0700) < 0)
        return false;
    AUTO_CLOSE int to = mount_open(AT_FDCWD, place);
    return mount_restrict(tree, attributes, MS_PRIVATE) && mount_attach(tree, to);
}

struct workspace *workspace_open(const struct workspace_options *options, struct error *error)
{
    bool as_root = account_is_root();
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (options->stage)
        return error_set(error, "--stage is not available"), NULL;
    if (unshare(CLONE_NEWNS | (as_root ? 0 : CLONE_NEWUSER)) < 0)
        return error_set_errno(error, "cannot make namespaces (" NAMESPACE_REMEDY ")"), NULL;
    if (!as_root && !account_map(uid, gid, uid, gid, error))
        return NULL;
    const json_t *section = manifest_section(options->manifest, ROLE_FS);
    const char *kind = member_text(section, "mount");
    struct workspace *workspace = allocate(sizeof *workspace);
    workspace->shared = path_join(options->scratch, "shared");
    workspace->readonly = path_join(options->scratch, "readonly");
    workspace->app_writes = !section || (kind && !text_equal(kind, "readonly"));
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
        bind_at(options->path, workspace->shared, as_root ? &options->account : NULL, MOUNT_ATTR_NOSUID) &&
        bind_at(workspace->shared, workspace->readonly, NULL, MOUNT_ATTR_RDONLY))
        return workspace;
    error_set_errno(error, "cannot mount the workspace %s", options->path);
    workspace_close(workspace);
    return NULL;
}

const char *workspace_source(const struct workspace *workspace, enum role_id role)
{
    return role == ROLE_APP && !workspace->app_writes ? workspace->readonly : workspace->shared;
}

const struct list *workspace_extras(const struct workspace *workspace, enum role_id role)
{
    (void)role;
    return &workspace->extras;
}

json_t *workspace_describe(const struct workspace *workspace, enum role_id role, int *fd)
{
    (void)workspace, (void)role;
    *fd = -1;
    return json_object();
}

void workspace_watch(struct workspace *workspace, struct event_base *loop, workspace_report *on_finding, void *context)
{
    (void)workspace, (void)loop, (void)on_finding, (void)context;
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    umount2(workspace->readonly, MNT_DETACH);
    umount2(workspace->shared, MNT_DETACH);
    free(workspace->readonly);
    free(workspace->shared);
    free(workspace);
}
