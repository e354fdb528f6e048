#include "bash/server/site.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/landlock.h"

/* Leaves *resolved alone if the flag was not given. With `owner`, a new folder is that account's. */
static bool open_folder(const char *given, const struct account *owner, char **resolved, struct error *error)
{
    if (!given)
        return true;
    if (!(owner ? guest_make_folder(given, owner, error) : folder_make(given, 0700, error)))
        return false;
    return (*resolved = realpath(given, NULL)) || fail_errno(error, "cannot use %s", given);
}

static bool read_identity_folder(const struct role *role, struct session_info *own, struct error *error)
{
    AUTO_FREE char *identity = realpath(role->identity_source, NULL);
    if (!identity)
        return true;
    list_add(&own->hidden, identity);
    if (!manifest_allows(role->manifest, ROLE_BASH, ROLE_NET))
        return true;
    AUTO_FREE char *path = path_join(identity, "intercept.pem");
    AUTO_BUFFER text = {0};
    if (!file_read(path, LIMIT_PEM_BYTES, &text, error))
        return fail_within(error, "commands need net's certificate beside this role's identity");
    own->trust = buffer_take(&text);
    return true;
}

/* Each rule that only namespaces can hold stops the start, unless it is one that a container already holds. */
static bool check_without_namespaces(const struct service *service, struct site *site, struct error *error)
{
    const struct sandbox *sandbox = &service->role->sandbox;
    const struct fs_rules *fs = &service->manifest->fs;
    bool has_covers = fs->hide.count || fs->protect.count;
    if ((geteuid() == 0 && !sandbox_gap(sandbox, error, "without namespaces commands would run as uid 0")) ||
        (has_covers &&
         !sandbox_gap(sandbox, error, "without namespaces fs.hide and fs.protect do not bind commands")) ||
        (landlock_abi() < LANDLOCK_ABI_SCOPES &&
         !sandbox_gap(sandbox, error, "without namespaces or Landlock ABI 6 a command can signal this role")))
        return false;
    say("without namespaces commands have Landlock and seccomp only, and no network: no net, loopback or granted port");
    if (site->own.state)
        return true;
    AUTO_FREE char *folder = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "sharness-state-XXXXXX");
    if (!mkdtemp(folder))
        return fail_errno(error, "without namespaces commands need a writable folder: give --state");
    site->own.state = realpath(folder, NULL);
    return true;
}

static bool choose_confinement(const struct service *service, struct site *site, struct error *error)
{
    cgroup_sweep();
    if (sandbox_namespaces_work(error))
        return true;
    if (!service->role->sandbox.without_namespaces)
        return fail_within(error, "commands need namespaces, or --outer-sandbox for Landlock and seccomp alone");
    site->without_namespaces = true;
    return check_without_namespaces(service, site, error);
}

static bool read_flags(struct service *service, struct site *site, struct error *error)
{
    const struct role *role = service->role;
    struct session_info *own = &site->own;
    *own = (struct session_info){.workspace = role->workspace ? text_copy(role->workspace) : NULL,
                                 .manifest_path = realpath(role->manifest_path, NULL),
                                 .guest = account_for_folder(role->workspace)};
    list_extend(&own->hidden, &role->session.hidden);
    if (!open_folder(service->state, NULL, &own->state, error) ||
        !open_folder(service->tmp, &own->guest, &site->shared_tmp, error) || !read_identity_folder(role, own, error) ||
        !choose_confinement(service, site, error))
        return false;
    if (own->state) {
        own->folder = text_copy(own->state);
        list_add(&own->hidden, own->state);
    }
    guest_variables_for_commands(role->manifest, &service->passed);
    return true;
}

static void make_group(const struct service *service, struct site *site)
{
    bool wanted = false;
    for (size_t i = 0; i < service->profile_count; i++) {
        const struct policy *policy = &service->profiles[i].rules->guest.policy;
        wanted |= caps_wanted(&(struct caps){.memory_mb = policy->max_memory_mb, .pids = policy->max_pids});
    }
    if (!wanted || (cgroup_make(NULL, &site->group) && cgroup_delegate(&site->group, &site->session->guest)))
        return;
    cgroup_remove(&site->group);
    say(CAPS_RLIMIT_NOTICE);
}

bool site_open(struct service *service, struct site *site, struct error *error)
{
    const struct role *role = service->role;
    site->session = role->session.has_launcher ? &role->session : &site->own;
    list_extend(&service->passed, &role->session.passed);
    if (role->session.lifeline)
        service->workspace.lifeline = (int)role->session.lifeline;
    if (!role->session.has_launcher && !read_flags(service, site, error))
        return false;
    make_group(service, site);
    if (role->session.has_launcher || !role->workspace || site->without_namespaces)
        return true;
    return workspace_start(&service->workspace, role->manifest, &site->own, role->sandbox.best_effort, error) &&
           workspace_join(&service->workspace, &site->own, error);
}

void site_close(struct site *site)
{
    cgroup_close(&site->group);
    session_info_free(&site->own);
    free(site->shared_tmp);
}
