#include "launcher/rules/ports.h"

#include "base/memory.h"
#include "base/text.h"
#include "io/socket.h"
#include "session/carriers.h"

enum { FIRST_UNPRIVILEGED = 1024, PRIVILEGED_OFFSET = 8000, MOST_OTHER_PORTS = 200 };

struct passage {
    struct passage *next;
    size_t guest;
    bool is_published;
    unsigned port, host_port; /* they differ if the host's was taken */
    int listener;             /* until it is carried */
    int lifeline;
    struct event *full;
};

static const struct port_list *wanted(const struct manifest *rules, size_t guest, bool is_published)
{
    const struct grants *grants = &guests_rules(rules, guest)->grants;
    return is_published ? &grants->publish_ports : &grants->host_ports;
}

static bool is_named(const struct guests *guests, const struct manifest *rules, unsigned port)
{
    for (size_t i = 0; i < guests->count; i++)
        if (port_list_has(wanted(rules, i, true), port) || port_list_has(wanted(rules, i, false), port))
            return true;
    return false;
}

static int listen_on_host(struct passage *passage, const struct guests *guests, const struct manifest *rules,
                          struct error *error)
{
    unsigned other = passage->port < FIRST_UNPRIVILEGED ? passage->port + PRIVILEGED_OFFSET : passage->port + 1;
    for (unsigned tries = 0;; tries++) {
        AUTO_FREE char *address = text_format("tcp:127.0.0.1:%u", passage->host_port);
        int listener = socket_listen(address, error);
        if (listener >= 0 || (errno != EADDRINUSE && errno != EACCES) || tries == MOST_OTHER_PORTS)
            return listener;
        do
            passage->host_port = other++ % UINT16_MAX;
        while (is_named(guests, rules, passage->host_port));
    }
}

static bool prepare(struct ports *ports, struct passage passage, const struct guests *guests,
                    const struct manifest *rules, struct error *error)
{
    struct passage **place = &ports->first;
    for (size_t count = 1; *place; place = &(*place)->next) {
        if ((*place)->guest == passage.guest && (*place)->is_published == passage.is_published &&
            (*place)->port == passage.port)
            return true;
        if (++count > LIMIT_CARRIED_PORTS)
            return fail(error, "a session carries at most %d ports", LIMIT_CARRIED_PORTS);
    }
    if (port_list_has(wanted(rules, passage.guest, !passage.is_published), passage.port))
        return fail(error, "port %u is in both host_ports and publish_ports, so it would lead to itself", passage.port);
    AUTO_FREE char *inside = text_format("tcp:127.0.0.1:%u", passage.port);
    int anchor = guests->items[passage.guest].handles[LINK_ANCHOR];
    passage.listener = passage.is_published ? listen_on_host(&passage, guests, rules, error)
                                            : network_make_socket(anchor, socket_listen, inside, error);
    if (passage.listener < 0)
        return fail_within(error, passage.is_published ? "grants.publish_ports" : "grants.host_ports, in the sandbox");
    *place = allocate(sizeof passage);
    **place = passage;
    return true;
}

bool ports_prepare(struct ports *ports, const struct guests *guests, const struct manifest *rules, struct error *error)
{
    for (size_t i = 0; i < 2 * guests->count; i++) {
        const struct port_list *list = wanted(rules, i / 2, i % 2);
        for (size_t at = 0; at < list->count; at++) {
            struct passage passage = {NULL, i / 2, i % 2, list->items[at], list->items[at], .lifeline = -1};
            if (!prepare(ports, passage, guests, rules, error))
                return false;
        }
    }
    return true;
}

static void close_first(struct passage **place)
{
    struct passage *passage = *place;
    *place = passage->next;
    if (passage->full)
        event_free(passage->full);
    fd_close(&passage->listener);
    fd_close(&passage->lifeline);
    free(passage);
}

void ports_abandon(struct ports *ports)
{
    for (struct passage **place = &ports->first; *place;) {
        if ((*place)->listener >= 0)
            close_first(place);
        else
            place = &(*place)->next;
    }
}

bool ports_commit(struct ports *ports, const struct guests *guests, const struct manifest *rules,
                  struct event_base *loop, bool best_effort, struct list *news, struct error *error)
{
    for (struct passage **place = &ports->first; *place;) {
        struct passage *passage = *place;
        if (!port_list_has(wanted(rules, passage->guest, passage->is_published), passage->port)) {
            close_first(place);
            continue;
        }
        place = &passage->next;
        if (passage->listener < 0)
            continue;
        int anchor = passage->is_published ? guests->items[passage->guest].handles[LINK_ANCHOR] : -1;
        if (!carrier_open(fd_take(&passage->listener), passage->port, anchor, best_effort, &passage->lifeline, error))
            return false;
        passage->full = carriers_listen(loop, passage->lifeline);
        if (passage->host_port != passage->port)
            list_printf(news, "port %u is taken on this machine, so the session's is at http://127.0.0.1:%u",
                        passage->port, passage->host_port);
    }
    return true;
}

void ports_describe(const struct ports *ports, struct list *lines)
{
    for (const struct passage *passage = ports->first; passage; passage = passage->next)
        if (passage->is_published && passage->listener < 0)
            list_printf(lines, "port %u is at http://127.0.0.1:%u", passage->port, passage->host_port);
}

void ports_close(struct ports *ports)
{
    while (ports->first)
        close_first(&ports->first);
}
