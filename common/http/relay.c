#include "http/relay.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/outcome.h"
#include "http/server.h"
#include "io/acceptor.h"
#include "io/resolver.h"

#include <string.h>

struct relay {
    struct event_base *loop;
    struct acceptor *acceptor, *diverted;
    struct resolver *resolver; /* set with `diverted` */
    struct peer peer;          /* without `mutual` for a plain relay */
    char *label;
    struct pair *pairs;
    size_t count;
    void (*on_full)(void *context, const struct refusal *refusal);
    void *context;
};

struct pair {
    struct relay *relay;
    struct pair *previous, *next;
    struct stream *near, *far; /* `far` is NULL during the dial, and once it has failed */
    struct dial *dial;
    char *tunnel; /* where to, until net has answered a CONNECT of the relay's own */
    bool answered, lingering;
};

static void close_pair(struct pair *pair)
{
    *(pair->previous ? &pair->previous->next : &pair->relay->pairs) = pair->next;
    if (pair->next)
        pair->next->previous = pair->previous;
    pair->relay->count--;
    stream_free(pair->near);
    stream_free(pair->far);
    dial_cancel(pair->dial);
    free(pair->tunnel);
    free(pair);
}

static void answer(struct pair *pair, struct refusal refusal)
{
    AUTO(json_t) *json = error_json(refusal.status, refusal.rule, refusal.error.text);
    AUTO_FREE char *body = must(json_dumps(json, JSON_COMPACT));
    evbuffer_add_printf(stream_output(pair->near),
                        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n%s",
                        refusal.status, refusal.status == 429 ? "Too Many Requests" : "Bad Gateway", strlen(body),
                        body);
}

/* Passes on what the far side last sent, or says in HTTP why it sent nothing. */
static void give_up(struct pair *pair, const char *reason)
{
    if (pair->far && !pair->answered && !evbuffer_get_length(stream_input(pair->far)) && pair->relay->peer.mutual)
        outcome_cut(role_name(pair->relay->peer.role));
    if (pair->far && evbuffer_get_length(stream_input(pair->far)))
        evbuffer_add_buffer(stream_output(pair->near), stream_input(pair->far));
    else if (!pair->answered && pair->relay->peer.mutual)
        answer(pair,
               refusal_of(502, "bridge", "cannot reach sharness.%s: %s", role_name(pair->relay->peer.role), reason));
    stream_free(TAKE(pair->far));
    stream_finish(pair->near);
    /* Every tunnel that net closes ends here, perhaps with the end of a reply still waiting for a slow reader. */
    stream_deadline(pair->near, LIMIT_IDLE_SECONDS);
}

/* Reads until the caller closes: closing on unread input would destroy the reply. */
static void linger(struct pair *pair)
{
    evbuffer_drain(stream_input(pair->near), SIZE_MAX);
    if (!stream_has_finished(pair->near))
        return;
    if (stream_has_ended(pair->near))
        return close_pair(pair);
    if (!pair->lingering)
        stream_deadline(pair->near, LIMIT_LINGER_SECONDS);
    pair->lingering = true;
}

static void carry(struct stream *from, struct stream *to)
{
    if (!stream_is_full(to))
        evbuffer_add_buffer(stream_output(to), stream_input(from));
    if (stream_has_ended(from) && !evbuffer_get_length(stream_input(from)))
        stream_finish(to);
}

/* The client knows of no proxy, so it must not see net's consent. Any other answer is passed on. */
static void await_tunnel(struct pair *pair)
{
    static const char consent[] = "HTTP/1.1 200 ", blank_line[] = "\r\n\r\n";
    struct evbuffer *input = stream_input(pair->far);
    ev_ssize_t end = evbuffer_search(input, blank_line, strlen(blank_line), NULL).pos;
    if (end >= 0 && evbuffer_search(input, consent, strlen(consent), NULL).pos == 0) {
        evbuffer_drain(input, (size_t)end + strlen(blank_line));
        free(TAKE(pair->tunnel));
        pair->answered = true;
    } else if (end >= 0 || stream_has_ended(pair->far)) {
        give_up(pair, "it opened no tunnel");
    }
}

static void advance(void *context)
{
    struct pair *pair = context;
    if (pair->dial && stream_failure(pair->near))
        return close_pair(pair);
    if (pair->dial)
        return;
    if (pair->far && pair->tunnel)
        await_tunnel(pair);
    if (pair->far && stream_failure(pair->far))
        give_up(pair, stream_failure(pair->far));
    if (!pair->far)
        return linger(pair);
    if (stream_failure(pair->near))
        return close_pair(pair);
    if (pair->tunnel)
        return;
    pair->answered |= evbuffer_get_length(stream_input(pair->far)) > 0;
    carry(pair->near, pair->far);
    carry(pair->far, pair->near);
    if (stream_has_finished(pair->near) && stream_has_finished(pair->far))
        close_pair(pair);
}

/* NULL if the connection has been turned away. */
static struct pair *admit(struct relay *relay, int fd)
{
    bool is_full = relay->count >= LIMIT_CONNECTIONS_PER_CALLER;
    if (is_full && relay->on_full)
        relay->on_full(relay->context, &too_many_connections);
    if (is_full && (!relay->peer.mutual || relay->count >= LIMIT_CONNECTIONS_PER_CALLER + LIMIT_TURNED_AWAY)) {
        close(fd);
        return NULL;
    }
    struct pair *pair = allocate(sizeof *pair);
    *pair = (struct pair){.relay = relay, .next = relay->pairs, .near = stream_new(relay->loop, fd, NULL)};
    if (pair->next)
        pair->next->previous = pair;
    relay->pairs = pair;
    relay->count++;
    stream_watch(pair->near, advance, pair);
    if (is_full) {
        answer(pair, too_many_connections);
        stream_finish(pair->near);
        return NULL;
    }
    return pair;
}

static void on_dialled(struct stream *stream, const char *failure, void *context)
{
    struct pair *pair = context;
    pair->dial = NULL;
    if (!stream)
        return give_up(pair, failure);
    pair->far = stream;
    if (pair->tunnel)
        evbuffer_add_printf(stream_output(stream), "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", pair->tunnel,
                            pair->tunnel);
    stream_watch(stream, advance, pair);
}

static void dial(struct pair *pair)
{
    struct relay *relay = pair->relay;
    pair->dial = dial_start(relay->loop, &relay->peer, relay->label, LIMIT_CALL_SECONDS, on_dialled, pair);
}

static void on_connection(int fd, void *relay)
{
    struct pair *pair = admit(relay, fd);
    if (pair)
        dial(pair);
}

static void on_diverted(int fd, void *context)
{
    struct relay *relay = context;
    AUTO_FREE char *target = resolver_target(relay->resolver, fd);
    struct pair *pair = admit(relay, fd);
    if (!pair)
        return;
    if (!target) {
        answer(pair, refusal_of(502, "bridge", "this address is kept for host names, and no name has it"));
        stream_finish(pair->near);
        return;
    }
    pair->tunnel = TAKE(target);
    dial(pair);
}

struct relay *relay_new(struct event_base *loop, int listener, const struct peer *peer, const char *label)
{
    struct relay *relay = allocate(sizeof *relay);
    *relay = (struct relay){.loop = loop, .peer = *peer, .label = label ? text_copy(label) : NULL};
    relay->peer.resumes = peer->role == ROLE_NET;
    relay->acceptor = acceptor_new(loop, listener, on_connection, relay);
    return relay;
}

struct relay *relay_new_plain(struct event_base *loop, int listener, const struct endpoint *endpoint)
{
    return relay_new(loop, listener, &(struct peer){.endpoint = *endpoint}, NULL);
}

void relay_on_full(struct relay *relay, void (*tell)(void *context, const struct refusal *refusal), void *context)
{
    relay->on_full = tell;
    relay->context = context;
}

void relay_serve_names(struct relay *relay, int queries, int listener)
{
    relay->resolver = resolver_new(relay->loop, queries, relay->on_full, relay->context);
    relay->diverted = acceptor_new(relay->loop, listener, on_diverted, relay);
}

void relay_drain(struct relay *relay)
{
    acceptor_free(TAKE(relay->acceptor));
    acceptor_free(TAKE(relay->diverted));
}

size_t relay_connections(const struct relay *relay)
{
    size_t count = 0;
    for (const struct pair *at = relay->pairs; at; at = at->next)
        count += !stream_has_finished(at->near);
    return count;
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    for (struct pair *at = relay->pairs, *next; at; at = next) {
        next = at->next;
        close_pair(at);
    }
    acceptor_free(relay->acceptor);
    acceptor_free(relay->diverted);
    resolver_free(relay->resolver);
    free(relay->label);
    free(relay);
}
