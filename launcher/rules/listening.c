#include "launcher/rules/listening.h"

#include "base/memory.h"
#include "base/text.h"
#include "launcher/session/session.h"
#include "session/carriers.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <string.h>

/* A test suite's servers take a port that the kernel chooses, from here up, or are gone by the second look. */
enum { FIRST_EPHEMERAL = 32768, LOOK_MS = 700, MOST_OFFERS = 64 };

struct watched {
    int diagnosis; /* a netlink socket inside the guest's network, or -1 */
    struct port_set before, offered;
};

struct listening {
    struct session *session;
    struct event *timer;
    struct watched *guests; /* made at the first look, which a short session never has */
    json_t *questions;
    size_t offer_count;
};

static int open_diagnosis(const char *unused, struct error *error)
{
    (void)unused;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (fd < 0)
        error_set_errno(error, "cannot ask the kernel about sockets");
    return fd;
}

/* A carrier dials 127.0.0.1. */
static bool can_be_carried(const struct inet_diag_msg *socket)
{
    const __be32 *address = socket->id.idiag_src;
    if (socket->idiag_family == AF_INET)
        return !address[0] || address[0] == htonl(INADDR_LOOPBACK);
    return !address[0] && !address[1] &&
           (address[2] ? address[3] == htonl(INADDR_LOOPBACK) || !address[3] : !address[3]);
}

/* The kernel has its answer ready when the request returns. */
static void add_listeners(int diagnosis, unsigned char family, struct port_set *ports)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN}};
    if (send(diagnosis, &request, sizeof request, 0) < 0)
        return;
    _Alignas(struct nlmsghdr) char batch[32 * KIB];
    struct sockaddr_nl from = {0};
    for (ssize_t length;
         (length = recvfrom(diagnosis, batch, sizeof batch, 0, (void *)&from, &(socklen_t){sizeof from})) > 0;)
        for (struct nlmsghdr *head = (void *)batch; !from.nl_pid && NLMSG_OK(head, length);
             head = NLMSG_NEXT(head, length)) {
            const struct inet_diag_msg *socket = NLMSG_DATA(head);
            if (head->nlmsg_type == SOCK_DIAG_BY_FAMILY && can_be_carried(socket))
                port_set_add(ports, ntohs(socket->id.idiag_sport));
        }
}

static json_t *new_question(const struct manifest *rules, size_t guest, unsigned port)
{
    const char *profile = guests_profile(rules, guest);
    AUTO_FREE char *id = text_format("%08x%04x", randombytes_random(), randombytes_uniform(1 << 16));
    json_t *from = profile ? json_sprintf("a command in the profile %s", profile) : json_string("the agent");
    json_t *offer = json_pack("{s:[i]}", "publish_ports", (int)port);
    if (!profile || !text_equal(profile, rules->bash.default_profile))
        json_object_set_new(offer, profile ? "profiles" : "callers", json_pack("[s]", profile ? profile : "app"));
    return json_pack("{s:s, s:s, s:{s:i, s:o}, s:o, s:i}", "id", id, "kind", "port", "details", "port", (int)port,
                     "from", from, "offer", offer, "guest", (int)guest);
}

static bool is_granted(const struct manifest *rules, size_t guest, unsigned port)
{
    const struct grants *grants = &guests_rules(rules, guest)->grants;
    return port_list_has(&grants->publish_ports, port) || port_list_has(&grants->host_ports, port);
}

/* A server that has gone is offered again when it is back, unless the person has answered. */
static void withdraw(struct listening *listening, size_t guest, const struct port_set *now)
{
    for (size_t i = json_array_size(listening->questions); i-- > 0;) {
        const json_t *question = json_array_get(listening->questions, i);
        unsigned port = (unsigned)member_integer(json_object_get(question, "details"), "port", 0);
        bool is_open = inbox_question(listening->session->inbox, member_text(question, "id")) &&
                       !is_granted(listening->session->rules, guest, port);
        if (member_integer(question, "guest", 0) != (json_int_t)guest || (is_open && port_set_has(now, port)))
            continue;
        if (is_open)
            port_set_remove(&listening->guests[guest].offered, port);
        json_array_remove(listening->questions, i);
    }
}

static void look_at(struct listening *listening, size_t guest)
{
    struct watched *watched = &listening->guests[guest];
    struct port_set now = {0};
    add_listeners(watched->diagnosis, AF_INET, &now);
    add_listeners(watched->diagnosis, AF_INET6, &now);
    withdraw(listening, guest, &now);
    for (unsigned port = 1; port < FIRST_EPHEMERAL; port++) {
        if (!port_set_has(&now, port) || !port_set_has(&watched->before, port) || port_set_has(&watched->offered, port))
            continue;
        if (!is_granted(listening->session->rules, guest, port)) {
            if (json_array_size(listening->questions) >= LIMIT_PORT_QUESTIONS || listening->offer_count >= MOST_OFFERS)
                continue;
            listening->offer_count++;
            json_array_append_new(listening->questions, new_question(listening->session->rules, guest, port));
        }
        port_set_add(&watched->offered, port);
    }
    watched->before = now;
}

static void begin(struct listening *listening)
{
    const struct session *session = listening->session;
    listening->guests = allocate(session->guests.count * sizeof *listening->guests);
    for (size_t i = 0; i < session->guests.count; i++) {
        struct error error;
        int anchor = session->guests.items[i].handles[LINK_ANCHOR];
        if ((listening->guests[i].diagnosis = network_make_socket(anchor, open_diagnosis, NULL, &error)) < 0)
            say("a server's port will not be offered for publishing: %s", error.text);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct listening *listening = context;
    if (!listening->guests)
        begin(listening);
    for (size_t i = 0; i < listening->session->guests.count; i++)
        look_at(listening, i);
    inbox_replace_questions(listening->session->inbox, ROLE_LAUNCHER, listening->questions);
}

struct listening *listening_new(struct session *session)
{
    struct listening *listening = allocate(sizeof *listening);
    *listening = (struct listening){.session = session, .questions = json_array()};
    listening->timer = must(event_new(session->loop, -1, EV_PERSIST, on_timer, listening));
    event_add(listening->timer, &(struct timeval){.tv_usec = LOOK_MS * 1000L});
    return listening;
}

void listening_free(struct listening *listening)
{
    if (!listening)
        return;
    for (size_t i = 0; listening->guests && i < listening->session->guests.count; i++)
        fd_close(&listening->guests[i].diagnosis);
    event_free(listening->timer);
    json_decref(listening->questions);
    free(listening->guests);
    free(listening);
}
