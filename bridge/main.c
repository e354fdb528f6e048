/* sharness.bridge: listens in the app's network namespace and speaks for it over mutual TLS. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "bridge/bridge.h"
#include "http/relay.h"
#include "role/role.h"
#include "session/guest.h"

/* The shell client's socket takes the slot that no role uses. */
#define SHELL ROLE_NONE

enum { DRAIN_CHECK_MS = 50, CHECKS_PER_FAREWELL = 20 };

struct bridge {
    struct list addresses;                        /* NAME=ADDRESS */
    const char *queries_source, *diverted_source; /* from a launcher, for relay_serve_names */
    int listeners[ROLE_COUNT], queries, diverted;
    struct relay *relays[ROLE_COUNT];
    struct shell_pool *shell_pool;
    struct event *drain_check;
    struct farewell {
        struct call *call;
    } farewells[ROLE_COUNT];
    unsigned checks;
};

static enum role_id callee(enum role_id slot)
{
    return slot == SHELL ? ROLE_BASH : slot;
}

static bool prepare(struct role *role, struct error *error)
{
    struct bridge *bridge = role->context;
    for (enum role_id slot = SHELL; slot < ROLE_COUNT; slot++) {
        bridge->listeners[slot] = -1;
        if (!manifest_allows(role->manifest, ROLE_APP, callee(slot)))
            continue;
        AUTO_FREE char *usual =
            slot == SHELL ? text_copy(GUEST_SHELL_SOCKET) : text_format("tcp:127.0.0.1:%u", guest_port(slot));
        const char *given = environment_get(&bridge->addresses, slot == SHELL ? "shell" : role_name(slot));
        if ((bridge->listeners[slot] = socket_listen(given ? given : usual, error)) < 0)
            return false;
    }
    if (!bridge->queries_source && !bridge->diverted_source)
        return true;
    if (!bridge->queries_source || !bridge->diverted_source || bridge->listeners[ROLE_NET] < 0)
        return fail(error, "--queries and --diverted go together, and with an edge from the app to net");
    return (bridge->queries = file_open(bridge->queries_source, error)) >= 0 &&
           (bridge->diverted = file_open(bridge->diverted_source, error)) >= 0;
}

static bool start(struct role *role, struct error *error)
{
    (void)error;
    struct bridge *bridge = role->context;
    if (bridge->listeners[SHELL] >= 0)
        bridge->shell_pool = shell_pool_new(role->loop, bridge->listeners[SHELL], &role->peers[ROLE_BASH]);
    for (enum role_id slot = SHELL + 1; slot < ROLE_COUNT; slot++)
        if (bridge->listeners[slot] >= 0) {
            bridge->relays[slot] = relay_new(role->loop, bridge->listeners[slot], &role->peers[slot], NULL);
            relay_on_full(bridge->relays[slot], audit_refuse_connection, (void *)role_name(slot));
        }
    if (bridge->queries_source)
        relay_serve_names(bridge->relays[ROLE_NET], bridge->queries, bridge->diverted);
    return true;
}

static size_t count_connections(const struct bridge *bridge)
{
    size_t count = bridge->shell_pool ? shell_pool_clients(bridge->shell_pool) : 0;
    for (enum role_id slot = SHELL; slot < ROLE_COUNT; slot++)
        count += bridge->relays[slot] ? relay_connections(bridge->relays[slot]) : 0;
    return count;
}

static void on_farewell(const struct call_result *result, void *farewell)
{
    (void)result;
    ((struct farewell *)farewell)->call = NULL;
}

/* The callees are told again and again, since a connection may have been on its way to one. */
static void check_drain(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct role *role = context;
    struct bridge *bridge = role->context;
    if (!count_connections(bridge))
        event_base_loopbreak(role->loop);
    if (bridge->checks++ % CHECKS_PER_FAREWELL)
        return;
    for (enum role_id slot = SHELL; slot < ROLE_COUNT; slot++) {
        struct farewell *farewell = &bridge->farewells[slot];
        if (bridge->relays[slot] && relay_connections(bridge->relays[slot]) && !farewell->call)
            farewell->call = call_start(role->loop, &role->peers[slot], "POST", ROUTE_LEAVING, NULL, LIMIT_CALL_SECONDS,
                                        on_farewell, farewell);
    }
}

static void drain(struct role *role)
{
    struct bridge *bridge = role->context;
    /* A launcher stops the bridge once the app has ended. */
    if (role->session.has_launcher || !count_connections(bridge))
        return (void)event_base_loopbreak(role->loop);
    if (bridge->drain_check)
        return;
    for (enum role_id slot = SHELL; slot < ROLE_COUNT; slot++)
        if (bridge->relays[slot])
            relay_drain(bridge->relays[slot]);
    if (bridge->shell_pool)
        shell_pool_drain(bridge->shell_pool);
    bridge->drain_check = must(event_new(role->loop, -1, EV_PERSIST, check_drain, role));
    event_add(bridge->drain_check, &(struct timeval){.tv_usec = DRAIN_CHECK_MS * 1000L});
}

static void stop(struct role *role)
{
    struct bridge *bridge = role->context;
    if (bridge->drain_check && count_connections(bridge))
        audit_note("cut", json_pack("{s:I}", "connections", (json_int_t)count_connections(bridge)));
    if (bridge->drain_check)
        event_free(bridge->drain_check);
    for (enum role_id slot = SHELL; slot < ROLE_COUNT; slot++) {
        call_cancel(bridge->farewells[slot].call);
        relay_free(bridge->relays[slot]);
    }
    shell_pool_free(bridge->shell_pool);
    list_free(&bridge->addresses);
}

int main(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], "--carry"))
        return carrier_main(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "--sign"))
        return signer_main(argc - 1, argv + 1);
    struct bridge bridge = {0};
    const struct role_definition definition = {
        .id = ROLE_APP,
        .manifest_shape = &shape_manifest,
        .usage = "[--listen llm|net|fs|bash|shell=ADDRESS]...",
        .flags = (const struct flag[]){{"listen", .values = &bridge.addresses},
                                       {"queries", .value = &bridge.queries_source},
                                       {"diverted", .value = &bridge.diverted_source},
                                       {0}},
        .prepare = prepare,
        .start = start,
        .drain = drain,
        .stop = stop,
    };
    return role_main(argc, argv, &definition, &bridge);
}
