#include "site.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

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

static void make_group(const struct service *service, struct site *site)
{
    bool wanted = false;
    for (size_t i = 0; i < service->profile_count; i++) {
        const struct policy *policy = &service->profiles[i].policy;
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
    site->guest = (struct guest){
        .account = account_for_folder(role->workspace), .workspace = role->workspace, .workspace_extras = &site->extras};
    if (!read_session(role, site, error))
        return false;
    make_group(service, site);
    return true;
}

void site_close(struct site *site)
{
    cgroup_close(&site->group);
    list_free(&site->extras);
    list_free(&site->owned);
}
