#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "bash/server/service.h"
#include "bash/server/site.h"
#include "bash/spawn/spawn.h"
#include "session/carriers.h"
#include "session/guest.h"

#include <poll.h>
#include <sys/socket.h>

struct profile *profiles_find(const struct service *service, const char *name)
{
    const struct profile_rules *rules = manifest_profile(service->manifest, name);
    return rules ? &service->profiles[rules - service->manifest->bash.profiles.items] : NULL;
}

/* A profile between the two steps of its start. */
struct starting {
    struct new_spawner spawner;
    const struct grants *grants;
    size_t first_grant, listener_count;
};

static bool start_spawner(const struct service *service, const struct site *site, struct profile *profile,
                          struct starting *starting, struct error *error)
{
    size_t index = (size_t)(profile - service->profiles);
    const struct list *links = &site->session->links;
    AUTO_CLOSE int link = index < links->count ? (int)strtol(links->items[index], NULL, 10) : -1;
    struct spawn_plan plan = {.parent = site->group,
                              .workspace = site->session->workspace,
                              .lifelines = service->lifelines,
                              .link = link,
                              .keep_background = profile->rules->keep_background,
                              .view_time = link >= 0 ? clock_of_files() : (struct timespec){0}};
    plan.fresh_home = site_has_fresh_home(site, profile) ? setup_home(&site->session->setup) : NULL;
    /* In a session the launcher carries the ports, so that they can change. */
    static const struct grants none;
    starting->grants = site->without_namespaces || link >= 0 ? &none : &profile->rules->guest.grants;
    AUTO_LIST addresses = {0};
    if (profile->reaches_net) {
        list_printf(&addresses, "tcp:127.0.0.1:%u", guest_port(ROLE_NET));
        guest_name_addresses(&addresses);
    }
    starting->first_grant = addresses.count;
    carriers_addresses(starting->grants, &addresses);
    starting->listener_count = addresses.count;
    bool is_planned = site_plan(site, service->manifest, profile, &plan.sandbox, error);
    plan.sandbox.best_effort = service->role->sandbox.best_effort;
    bool is_started = is_planned && spawner_start(&plan, &addresses, &starting->spawner, error);
    sandbox_free(&plan.sandbox);
    return is_started;
}

static bool await_spawner(const struct service *service, const struct site *site, struct profile *profile,
                          struct starting *starting, struct error *error)
{
    AUTO_FREE int *listeners = allocate((starting->listener_count + 1) * sizeof *listeners);
    profile->spawner = spawner_await(&starting->spawner, &site->group, listeners, starting->listener_count, error);
    if (profile->spawner < 0)
        return false;
    if (profile->reaches_net) {
        profile->net_listener = listeners[0];
        profile->queries = listeners[1];
        profile->diverted = listeners[2];
    }
    return carriers_open(starting->grants, listeners + starting->first_grant, service->role->sandbox.best_effort,
                         &profile->carriers, error);
}

static void read_profiles(struct service *service)
{
    const struct manifest *manifest = service->manifest = manifest_hold(service->role->manifest);
    service->profile_count = manifest->bash.profiles.count;
    service->profiles = allocate(service->profile_count * sizeof *service->profiles);
    for (size_t i = 0; i < service->profile_count; i++) {
        const struct profile_rules *rules = &manifest->bash.profiles.items[i];
        service->profiles[i] = (struct profile){.rules = rules,
                                                .reaches_net = manifest_reaches_net(manifest, rules),
                                                .spawner = -1,
                                                .next_channels = {-1, -1},
                                                .net_listener = -1,
                                                .carriers = -1};
    }
}

static void list_lifelines(struct service *service, const struct session_info *session)
{
    struct workspace_sockets *lifelines = &service->lifelines;
    if (service->workspace.lifeline >= 0)
        lifelines->fds[lifelines->count++] = service->workspace.lifeline;
    for (size_t i = 0; i < session->added_count; i++)
        lifelines->fds[lifelines->count++] = (int)session->added[i].lifeline;
}

bool profiles_prepare(struct service *service, struct error *error)
{
    read_profiles(service);
    CLEANUP(site_close) struct site site = {0};
    if (!site_open(service, &site, error))
        return false;
    list_lifelines(service, site.session);
    /* The views are built side by side. */
    AUTO_FREE struct starting *starting = allocate((service->profile_count + 1) * sizeof *starting);
    size_t count = 0;
    bool is_well = true;
    for (; is_well && count < service->profile_count; count++) {
        struct profile *profile = &service->profiles[count];
        profile->reaches_net &= !site.without_namespaces;
        starting[count].spawner = (struct new_spawner){.outcome = -1, .channel = -1};
        is_well = start_spawner(service, &site, profile, &starting[count], error) ||
                  fail_within(error, "profile '%s'", profile->rules->name);
    }
    for (size_t i = 0; i < count; i++) {
        struct profile *profile = &service->profiles[i];
        if (is_well && !await_spawner(service, &site, profile, &starting[i], error))
            is_well = fail_within(error, "profile '%s'", profile->rules->name);
        fd_close(&starting[i].spawner.outcome);
        fd_close(&starting[i].spawner.channel);
    }
    return is_well;
}

static void on_spawner_ended(evutil_socket_t fd, short what, void *profile)
{
    (void)fd, (void)what;
    say("the spawner of profile '%s' has ended", ((struct profile *)profile)->rules->name);
    _exit(EXIT_UNENFORCEABLE);
}

void profiles_start(struct service *service)
{
    struct role *role = service->role;
    for (size_t i = 0; i < service->profile_count; i++) {
        struct profile *profile = &service->profiles[i];
        profile->watch = must(event_new(role->loop, profile->spawner, EV_READ, on_spawner_ended, profile));
        event_add(profile->watch, NULL);
        profile->carriers_full = carriers_listen(role->loop, profile->carriers);
        if (profile->net_listener < 0)
            continue;
        profile->relay =
            relay_new(role->loop, fd_take(&profile->net_listener), &role->peers[ROLE_NET], profile->rules->name);
        relay_on_full(profile->relay, audit_refuse_connection, "net");
        relay_serve_names(profile->relay, fd_take(&profile->queries), fd_take(&profile->diverted));
    }
}

void profiles_follow(struct service *service)
{
    const struct manifest *manifest = manifest_hold(service->role->manifest);
    for (size_t i = 0; i < service->profile_count; i++) {
        struct profile *profile = &service->profiles[i];
        const struct profile_rules *rules = &manifest->bash.profiles.items[i];
        /* The sandbox that was built ahead has the old view. */
        if (!text_equal(rules->guest.policy.hash, profile->rules->guest.policy.hash))
            channels_close(&profile->next_channels);
        profile->rules = rules;
    }
    manifest_release(service->manifest);
    service->manifest = manifest;
}

void profiles_stop(struct service *service)
{
    for (size_t i = 0; i < service->profile_count; i++)
        shutdown(service->profiles[i].spawner, SHUT_WR);
    for (size_t i = 0; i < service->profile_count; i++) {
        struct profile *profile = &service->profiles[i];
        poll(&(struct pollfd){profile->spawner, POLLIN}, 1, LIMIT_LINGER_SECONDS * 1000);
        event_free(profile->watch);
        event_free(profile->carriers_full);
        relay_free(profile->relay);
        channels_close(&profile->next_channels);
        fd_close(&profile->spawner);
        fd_close(&profile->carriers);
        free(profile->mount.source);
        free(profile->mount.git_source);
        free(profile->home);
        free(profile->tmp);
    }
    free(TAKE(service->profiles));
    service->profile_count = 0;
    list_free(&service->passed);
    manifest_release(TAKE(service->manifest));
}
