#include "http/relay.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/acceptor.h"
#include "http/server.h"

#include <string.h>

struct relay {
    struct event_base *loop;
    struct acceptor *acceptor;
    struct peer peer; /* without `mutual` for a plain relay */
    char *label;
    struct link *links;
    size_t count;
};

struct link {
    struct relay *relay;
    struct link *previous, *next;
    struct stream *near, *far; /* `far` is NULL once it has failed */
    bool connected, answered, lingering;
};

static void close_link(struct link *link)
{
    *(link->previous ? &link->previous->next : &link->relay->links) = link->next;
    if (link->next)
        link->next->previous = link->previous;
    link->relay->count--;
    stream_free(link->near);
    stream_free(link->far);
    free(link);
}

/* Passes on what the far side last sent, or says in HTTP why it sent nothing. */
static void give_up(struct link *link, const char *reason)
{
    struct evbuffer *output = stream_output(link->near);
    if (link->far && evbuffer_get_length(stream_input(link->far))) {
        evbuffer_add_buffer(output, stream_input(link->far));
    } else if (!link->answered && link->relay->peer.mutual) {
        AUTO_FREE char *message =
            text_format("cannot reach sharness.%s: %s", role_name(link->relay->peer.role), reason);
        AUTO(json_t) *json = error_json(502, "bridge", message);
        AUTO_FREE char *body = must(json_dumps(json, JSON_COMPACT));
        evbuffer_add_printf(output,
                            "HTTP/1.1 502 Bad Gateway\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                            "Connection: close\r\n\r\n%s",
                            strlen(body), body);
    }
    stream_free(TAKE(link->far));
    stream_finish(link->near);
    /* Every tunnel that net closes ends here, perhaps with the end of a reply still waiting for a slow reader. */
    stream_deadline(link->near, LIMIT_IDLE_SECONDS);
}

/* Reads until the caller closes: closing on unread input would destroy the reply. */
static void linger(struct link *link)
{
    evbuffer_drain(stream_input(link->near), SIZE_MAX);
    if (!stream_has_finished(link->near))
        return;
    if (stream_has_ended(link->near))
        return close_link(link);
    if (!link->lingering)
        stream_deadline(link->near, LIMIT_LINGER_SECONDS);
    link->lingering = true;
}

static void carry(struct stream *from, struct stream *to)
{
    if (!stream_is_full(to))
        evbuffer_add_buffer(stream_output(to), stream_input(from));
    if (stream_has_ended(from) && !evbuffer_get_length(stream_input(from)))
        stream_finish(to);
}

static void advance(void *context)
{
    struct link *link = context;
    if (link->far && stream_failure(link->far))
        give_up(link, stream_failure(link->far));
    if (!link->far)
        return linger(link);
    if (stream_failure(link->near))
        return close_link(link);
    if (!link->connected && stream_is_ready(link->far)) {
        link->connected = true;
        stream_deadline(link->far, 0);
    }
    link->answered |= evbuffer_get_length(stream_input(link->far)) > 0;
    carry(link->near, link->far);
    carry(link->far, link->near);
    if (stream_has_finished(link->near) && stream_has_finished(link->far))
        close_link(link);
}

static void on_connection(int fd, void *context)
{
    struct relay *relay = context;
    if (relay->count >= LIMIT_CONNECTIONS_PER_CALLER) {
        close(fd);
        return;
    }
    struct link *link = allocate(sizeof *link);
    *link = (struct link){.relay = relay, .next = relay->links, .near = stream_new(relay->loop, fd, NULL)};
    if (link->next)
        link->next->previous = link;
    relay->links = link;
    relay->count++;
    stream_watch(link->near, advance, link);

    struct error error;
    int far = socket_connect(&relay->peer.endpoint, &error);
    if (far < 0)
        return give_up(link, error.text);
    struct mutual *mutual = relay->peer.mutual;
    link->far = stream_new(relay->loop, far, mutual ? mutual_connect(mutual, relay->peer.role, relay->label) : NULL);
    stream_deadline(link->far, LIMIT_CALL_SECONDS);
    stream_watch(link->far, advance, link);
}

struct relay *relay_new(struct event_base *loop, int listener, const struct peer *peer, const char *label)
{
    struct relay *relay = allocate(sizeof *relay);
    *relay = (struct relay){.loop = loop, .peer = *peer, .label = label ? text_copy(label) : NULL};
    relay->acceptor = acceptor_new(loop, listener, on_connection, relay);
    return relay;
}

struct relay *relay_new_plain(struct event_base *loop, int listener, const struct endpoint *endpoint)
{
    return relay_new(loop, listener, &(struct peer){.endpoint = *endpoint}, NULL);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    for (struct link *at = relay->links, *next; at; at = next) {
        next = at->next;
        close_link(at);
    }
    acceptor_free(relay->acceptor);
    free(relay->label);
    free(relay);
}
