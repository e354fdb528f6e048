#include "base/memory.h"
#include "base/text.h"
#include "bridge/bridge.h"
#include "http/message.h"
#include "http/outcome.h"
#include "io/acceptor.h"
#include "role/audit.h"
#include "shell/queue.h"

/* A connection to another host is kept only briefly: that host may have restarted without a word. */
enum { MOST_IDLE = 8, REMOTE_IDLE_SECONDS = 1 };

struct shell_pool {
    struct event_base *loop;
    const struct peer *peer;
    struct acceptor *acceptor;
    struct half *halves;
    size_t clients, idle;
};

/* A connection from a client or to the server. The two of one command are partners. */
struct half {
    struct shell_pool *pool;
    struct half *previous, *next, *partner;
    struct stream *stream;
    struct dial *dial; /* of a client that has no partner yet */
    struct frame_reader reader;
    struct message upgrade; /* the server's answer, while it is awaited */
    bool is_client, is_idle, has_started;
};

static void advance(void *context);

static struct half *open_half(struct shell_pool *pool, struct stream *stream, bool is_client)
{
    struct half *half = allocate(sizeof *half);
    *half = (struct half){.pool = pool, .next = pool->halves, .stream = stream, .is_client = is_client};
    half->reader.payload = must(evbuffer_new());
    if (half->next)
        half->next->previous = half;
    pool->halves = half;
    pool->clients += is_client;
    stream_watch(stream, advance, half);
    return half;
}

static void close_half(struct half *half)
{
    *(half->previous ? &half->previous->next : &half->pool->halves) = half->next;
    if (half->next)
        half->next->previous = half->previous;
    half->pool->clients -= half->is_client;
    half->pool->idle -= half->is_idle;
    stream_free(half->stream);
    dial_cancel(half->dial);
    evbuffer_free(half->reader.payload);
    message_free(&half->upgrade);
    free(half);
}

/* The client is left to read what it was sent. */
static void dismiss(struct half *client)
{
    client->partner = NULL;
    stream_finish(client->stream);
}

static void turn_away(struct half *client, const char *message)
{
    frame_add_notice(stream_output(client->stream), message);
    frame_add_number(stream_output(client->stream), FRAME_EXIT, EXIT_UNENFORCEABLE);
    dismiss(client);
}

static void give_up(struct half *client, const char *reason)
{
    AUTO_FREE char *message = text_format("cannot reach sharness.bash: %s", reason);
    turn_away(client, message);
}

static void retire(struct half *server)
{
    server->partner = NULL;
    if (server->pool->idle >= MOST_IDLE || evbuffer_get_length(stream_input(server->stream)))
        return close_half(server);
    if (server->pool->peer->endpoint.kind == ENDPOINT_TCP)
        stream_deadline(server->stream, REMOTE_IDLE_SECONDS);
    server->is_idle = true;
    server->pool->idle++;
}

/* Returns why the connection is unusable, or NULL. */
static const char *await_upgrade(struct half *server)
{
    const char *problem = message_parse(&server->upgrade, stream_input(server->stream));
    if (problem || !server->upgrade.has_head)
        return problem;
    if (server->upgrade.status != 101)
        return "it does not speak " SHELL_PROTOCOL;
    message_free(&server->upgrade);
    server->upgrade = (struct message){0};
    stream_deadline(server->stream, 0);
    return NULL;
}

/*
 * One FRAME_START goes on, and then only whole frames, so that no client leaves anything behind for the next. The start
 * may be large and is not held: until it is whole no command can end, so the connection cannot be used again.
 */
static bool carry_request(struct half *client, struct half *server)
{
    while (!server->upgrade.parser && !stream_is_full(server->stream)) {
        enum frame_progress progress = frame_read(&client->reader, stream_input(client->stream), true);
        if (progress != FRAME_COMPLETE && !client->reader.missing)
            return progress == FRAME_INCOMPLETE;
        if ((client->reader.frame.type == FRAME_START) == client->has_started)
            return false;
        if (progress == FRAME_COMPLETE || !client->has_started)
            frame_pass(&client->reader, stream_output(server->stream));
        if (progress == FRAME_INCOMPLETE)
            break;
        client->has_started = true;
    }
    return true;
}

/* FRAME_COMPLETE means that the command has ended. */
static enum frame_progress carry_answer(struct half *server, struct half *client)
{
    while (!server->upgrade.parser && (!stream_is_full(client->stream) || stream_has_ended(server->stream))) {
        enum frame_progress progress = frame_read(&server->reader, stream_input(server->stream), false);
        if (progress != FRAME_COMPLETE)
            return progress;
        frame_pass(&server->reader, stream_output(client->stream));
        if (server->reader.frame.type == FRAME_EXIT)
            return FRAME_COMPLETE;
    }
    return FRAME_INCOMPLETE;
}

static void advance_pair(struct half *client, struct half *server)
{
    const char *problem = server->upgrade.parser ? await_upgrade(server) : NULL;
    enum frame_progress answer = problem ? FRAME_INCOMPLETE : carry_answer(server, client);
    if (answer == FRAME_COMPLETE) {
        dismiss(client);
        return retire(server);
    }
    if (answer == FRAME_MALFORMED)
        problem = "it sent a malformed frame";
    if (!problem && stream_has_ended(server->stream))
        problem = stream_failure(server->stream) ? stream_failure(server->stream) : "it closed the connection";
    if (problem) {
        outcome_cut(role_name(ROLE_BASH));
        give_up(client, problem);
        close_half(server);
    } else if (stream_has_ended(client->stream) || !carry_request(client, server)) {
        /* Closing the connection is what ends the command. */
        close_half(client);
        close_half(server);
    }
}

static void advance(void *context)
{
    struct half *half = context;
    if (half->partner)
        return half->is_client ? advance_pair(half, half->partner) : advance_pair(half->partner, half);
    if (half->dial && !stream_has_ended(half->stream))
        return;
    if (half->is_client)
        evbuffer_drain(stream_input(half->stream), SIZE_MAX);
    if (stream_has_ended(half->stream) || evbuffer_get_length(stream_input(half->stream)))
        close_half(half);
}

static void pair(struct half *client, struct half *server)
{
    client->partner = server;
    server->partner = client;
}

static void on_dialled(struct stream *stream, const char *failure, void *context)
{
    struct half *client = context;
    client->dial = NULL;
    if (!stream)
        return give_up(client, failure);
    evbuffer_add_printf(stream_output(stream), "GET " SHELL_PATH " HTTP/1.1\r\nHost: bash\r\nConnection: Upgrade\r\n"
                                               "Upgrade: " SHELL_PROTOCOL "\r\n\r\n");
    stream_deadline(stream, LIMIT_CALL_SECONDS);
    pair(client, open_half(client->pool, stream, false));
    message_begin(&client->partner->upgrade, false);
}

static void find_server(struct half *client)
{
    struct shell_pool *pool = client->pool;
    for (struct half *at = pool->halves; at && pool->idle; at = at->next)
        if (at->is_idle) {
            at->is_idle = false;
            pool->idle--;
            stream_deadline(at->stream, 0);
            return pair(client, at);
        }
    client->dial = dial_start(pool->loop, pool->peer, NULL, LIMIT_CALL_SECONDS, on_dialled, client);
}

static void on_connection(int fd, void *context)
{
    struct shell_pool *pool = context;
    bool is_full = pool->clients >= LIMIT_CONNECTIONS_PER_CALLER;
    if (is_full)
        audit_refuse_connection("shell", &too_many_connections);
    if (pool->clients >= LIMIT_CONNECTIONS_PER_CALLER + LIMIT_TURNED_AWAY) {
        close(fd);
        return;
    }
    struct half *client = open_half(pool, stream_new(pool->loop, fd, NULL), true);
    if (is_full)
        turn_away(client, too_many_connections.error.text);
    else
        find_server(client);
}

struct shell_pool *shell_pool_new(struct event_base *loop, int listener, const struct peer *peer)
{
    struct shell_pool *pool = allocate(sizeof *pool);
    *pool = (struct shell_pool){.loop = loop, .peer = peer};
    pool->acceptor = acceptor_new(loop, listener, on_connection, pool);
    return pool;
}

void shell_pool_drain(struct shell_pool *pool)
{
    acceptor_free(TAKE(pool->acceptor));
}

size_t shell_pool_clients(const struct shell_pool *pool)
{
    return pool->clients;
}

void shell_pool_free(struct shell_pool *pool)
{
    if (!pool)
        return;
    for (struct half *at = pool->halves, *next; at; at = next) {
        next = at->next;
        close_half(at);
    }
    acceptor_free(pool->acceptor);
    free(pool);
}
