#include "role/service.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "role/approvals.h"
#include "role/health.h"
#include "role/keeper.h"

#include <malloc.h>
#include <signal.h>
#include <sys/param.h>

enum { EXPIRY_CHECK_SECONDS = 4 * 3600 };

static void on_refusal(void *context, enum role_id claimed, const char *reason)
{
    (void)context;
    struct refusal refusal = refusal_of(403, "edges", "a connection was refused: %s", reason);
    audit_refuse("handshake", &refusal, json_pack("{s:s}", "caller", role_name(claimed)));
}

static void on_drained(void *role)
{
    event_base_loopbreak(((struct role *)role)->loop);
}

struct service {
    struct role *role;
    int keeper;
    bool has_failed; /* a file of the present reload */
};

static void on_terminate(evutil_socket_t number, short what, void *context)
{
    (void)number, (void)what;
    const struct service *service = context;
    struct role *role = service->role;
    role->draining = true;
    keeper_notify(service->keeper, NOTICE_STOPPING);
    event_base_loopexit(role->loop, &(struct timeval){.tv_sec = role->drain_seconds});
    if (role->server)
        server_drain(role->server, role->session.has_launcher, on_drained);
    if (role->definition->drain)
        role->definition->drain(role);
}

static void on_watchdog(evutil_socket_t fd, short what, void *service)
{
    (void)fd, (void)what;
    keeper_notify(((struct service *)service)->keeper, NOTICE_ALIVE);
}

static void check_expiry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const struct role *role = context;
    if (role->session.has_launcher || !mutual_is_due(role->mutual))
        return;
    json_int_t hours = MAX(0, mutual_expiry(role->mutual) - time(NULL)) / 3600;
    say("its certificate has %lld hours left: renew it with `sharness-ai pki init` or `deploy`", hours);
    audit_note("expiry", json_pack("{s:I}", "hours_left", hours));
}

static void reload(struct service *service, int packed, struct delivery *delivery)
{
    struct role *role = service->role;
    struct error *error = &delivery->error;
    role->identity = packed < 0 ? NULL : identity_unpack(packed, error);
    bool accepted = role->identity && mutual_reload(role->mutual, role->identity, error);
    audit_sign_with(role->mutual);
    if (!accepted || (role->definition->reload && !role->definition->reload(role, error)))
        audit_refuse("reload", &(struct refusal){.rule = "identity", .error = *error}, NULL);
    else if (!service->has_failed)
        audit_allow("reload", NULL);
    service->has_failed = false;
    identity_wipe(TAKE(role->identity));
    check_expiry(-1, 0, role);
}

static void on_delivery(evutil_socket_t keeper, short what, void *context)
{
    (void)what;
    struct service *service = context;
    struct delivery delivery;
    AUTO_CLOSE int fd = keeper_receive(keeper, &delivery);
    if (!*delivery.file)
        return reload(service, fd, &delivery);
    if (fd >= 0 && service->role->definition->reread(service->role, delivery.file, fd, &delivery.error))
        return;
    struct refusal refusal = refusal_of(503, "secret", "%s keeps its value: %s", delivery.file, delivery.error.text);
    audit_refuse("reload", &refusal, NULL);
    service->has_failed = true;
}

static bool start(struct role *role, int keeper, struct error *error)
{
    const struct role_definition *definition = role->definition;
    struct delivery delivery;
    AUTO_CLOSE int packed = keeper_receive(keeper, &delivery);
    *error = delivery.error;
    role->identity = packed < 0 ? NULL : identity_unpack(packed, error);
    if (role->identity)
        role->mutual = role->session.has_launcher ? mutual_defer(role->manifest, definition->id, role->identity)
                                                  : mutual_new(role->manifest, definition->id, role->identity, error);
    for (enum role_id id = ROLE_NONE; id < ROLE_COUNT; id++)
        role->peers[id].mutual = role->mutual;
    if (role->mutual)
        audit_sign_with(role->mutual);
    bool started = role->mutual && (!definition->start || definition->start(role, error));
    identity_wipe(TAKE(role->identity));
    return started;
}

static void serve(struct role *role, struct service_sockets sockets)
{
    struct service service = {role, sockets.keeper};
    AUTO(event_t) *terminate = must(evsignal_new(role->loop, SIGTERM, on_terminate, &service));
    AUTO(event_t) *identity = must(event_new(role->loop, sockets.keeper, EV_READ | EV_PERSIST, on_delivery, &service));
    AUTO(event_t) *watchdog = must(event_new(role->loop, -1, EV_PERSIST, on_watchdog, &service));
    AUTO(event_t) *expiry = must(event_new(role->loop, -1, EV_PERSIST, check_expiry, role));
    event_add(expiry, &(struct timeval){.tv_sec = EXPIRY_CHECK_SECONDS});
    const char *patience = getenv("WATCHDOG_USEC");
    uint64_t limit;
    if (patience && text_to_number(patience, LONG_MAX, &limit) && limit / 2)
        event_add(watchdog, &(struct timeval){(time_t)(limit / 2 / 1000000), (long)(limit / 2 % 1000000)});
    event_add(terminate, NULL);
    event_add(identity, NULL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    if (sockets.listener >= 0)
        role->server = server_new(&(struct server_options){role->loop, sockets.listener, role->mutual, role_route,
                                                           on_refusal, role, role->definition->accept});
    struct server *health = sockets.health >= 0 ? health_serve(role, sockets.health) : NULL;
    audit_note("ready", json_pack("{s:s, s:s*, s:s*}", "manifest", role->manifest->hash, "policy",
                                  role->rules ? role->rules->policy.hash : NULL, "amendment",
                                  *role->amendment ? role->amendment : NULL));
    keeper_notify(sockets.keeper, NOTICE_READY);
    check_expiry(-1, 0, role);
    event_base_dispatch(role->loop);
    role->is_cutting = true;
    if (role->server && server_connections(role->server))
        audit_note("cut", json_pack("{s:I}", "connections", (json_int_t)server_connections(role->server)));
    server_free(health);
    server_free(TAKE(role->server));
    audit_use_filter(NULL, NULL);
    if (role->definition->stop)
        role->definition->stop(role);
    audit_end();
}

int service_run(struct role *role, struct service_sockets sockets)
{
    /* A stream empties its buffers many times a second; returning that memory each time costs a page fault a page. */
    mallopt(M_TRIM_THRESHOLD, (int)(4 * MIB));
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    tls_initialise();
    role->loop = must(event_base_new());
    role->approvals = approvals_new(role->loop, role->has_panel);
    struct error error;
    if (!start(role, sockets.keeper, &error))
        return report(&error, EXIT_REFUSED);
    serve(role, sockets);
    approvals_free(role->approvals);
    mutual_free(role->mutual);
    event_base_free(role->loop);
    return 0;
}
