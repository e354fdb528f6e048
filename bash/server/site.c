#include "bash/server/site.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "bash/server/covers.h"
#include "confine/landlock.h"

static bool read_session(const struct role *role, struct site *site, struct error *error)
{
    const json_t *session = role->session;
    const char *account = member_text(session, "guest_account");
    member_list(session, "workspace_extras", &site->extras);
    site->guest.workspace_source = member_text(session, "workspace_source");
    site->guest.state = member_text(session, "state");
    site->guest.manifest_path = member_text(session, "manifest_path");
    site->guest.trust = member_text(session, "trust");
    site->folder = member_text(session, "folder");
    return !account || account_parse(account, &site->guest.account, error);
}

const char *site_keep(struct site *site, char *text)
{
    if (text)
        list_adopt(&site->owned, text);
    return text;
}

/* Leaves *resolved alone if the flag was not given. */
static bool open_folder(struct site *site, const char *given, bool is_guests, const char **resolved,
                        struct error *error)
{
    if (!given)
        return true;
    if (!(is_guests ? guest_make_folder(given, &site->guest.account, error) : folder_make(given, 0700, error)))
        return false;
    return (*resolved = site_keep(site, realpath(given, NULL))) || fail_errno(error, "cannot use %s", given);
}

static bool read_trust(const struct role *role, struct site *site, struct error *error)
{
    AUTO_FREE char *path = site->identity ? path_join(site->identity, "intercept.pem") : NULL;
    AUTO_BUFFER text = {0};
    if (!path || !manifest_allows(role->manifest, ROLE_BASH, ROLE_NET))
        return true;
    if (!file_read(path, LIMIT_PEM_BYTES, &text, error))
        return fail_within(error, "commands need net's certificate beside this role's identity");
    site->guest.trust = site_keep(site, buffer_take(&text));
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
    if (site->folder)
        return true;
    AUTO_FREE char *folder = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "sharness-state-XXXXXX");
    if (!mkdtemp(folder))
        return fail_errno(error, "without namespaces commands need a writable folder: give --state");
    site->folder = site->guest.state = site_keep(site, realpath(folder, NULL));
    return true;
}

static bool read_flags(struct service *service, struct site *site, struct error *error)
{
    const struct role *role = service->role;
    site->guest.manifest_path = role->manifest_path;
    site->identity = site_keep(site, realpath(role->identity_source, NULL));
    if (!open_folder(site, service->state, false, &site->folder, error) ||
        !open_folder(site, service->tmp, true, &site->shared_tmp, error) || !read_trust(role, site, error))
        return false;
    site->guest.state = site->folder;
    cgroup_sweep();
    if (sandbox_namespaces_work(error))
        return true;
    if (!role->sandbox.without_namespaces)
        return fail_within(error, "commands need namespaces, or --outer-sandbox for Landlock and seccomp alone");
    site->without_namespaces = true;
    return check_without_namespaces(service, site, error);
}

static void make_group(const struct service *service, struct site *site)
{
    bool wanted = false;
    for (size_t i = 0; i < service->profile_count; i++) {
        const struct policy *policy = &service->profiles[i].rules->guest.policy;
        wanted |= caps_wanted(&(struct caps){.memory_mb = policy->max_memory_mb, .pids = policy->max_pids});
    }
    if (!wanted || (cgroup_make(NULL, &site->group) && cgroup_delegate(&site->group, &site->guest.account)))
        return;
    cgroup_remove(&site->group);
    say(CAPS_RLIMIT_NOTICE);
}

bool site_open(struct service *service, struct site *site, struct error *error)
{
    const struct role *role = service->role;
    site->guest = (struct guest){.account = account_for_folder(role->workspace),
                                 .workspace = role->workspace,
                                 .workspace_extras = &site->extras};
    if (!(role->session ? read_session(role, site, error) : read_flags(service, site, error)))
        return false;
    make_group(service, site);
    bool needs_covers = !role->session && role->workspace && !site->without_namespaces;
    return !needs_covers || (service->covers = covers_start(role, site, error)) >= 0;
}

void site_close(struct site *site)
{
    cgroup_close(&site->group);
    list_free(&site->extras);
    list_free(&site->owned);
}
