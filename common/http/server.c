#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "http/connection.h"
#include "io/acceptor.h"

#include <string.h>

static void release_exchange(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    exchange->progress = NULL;
    exchange->ended = exchange->started = true;
    if (exchange->release)
        TAKE(exchange->release)(exchange->context);
}

static void clear_request(struct connection *connection)
{
    release_exchange(connection);
    message_free(&connection->request.message);
    headers_free(&connection->request.reply_headers);
    free(connection->request.path);
    connection->request = (struct request){0};
    connection->exchange = (struct exchange){0};
}

void server_check_drained(struct server *server)
{
    if (!server->total && server->drained)
        TAKE(server->drained)(server->options.context);
}

void connection_close(struct connection *connection)
{
    struct server *server = connection->server;
    clear_request(connection);
    LIST_REMOVE(connection, link);
    if (connection->stream) {
        stream_free(connection->stream);
        --*(connection->admitted ? &server->open[connection->caller] : &server->handshakes);
        server->total--;
    }
    free(connection->label);
    free(connection->tunnel);
    free(connection);
    server_check_drained(server);
}

void connection_wake(struct connection *connection)
{
    if (connection->stream)
        stream_wake(connection->stream);
    else
        event_active(connection->server->reaper, EV_TIMEOUT, 0);
}

/* Most deadlines run from the start of their phase, so that a trickle of bytes cannot hold a connection. */
static void wait_for(struct connection *connection, enum waiting waiting, bool progressed)
{
    static const int seconds[] = {[WAIT_HANDSHAKE] = LIMIT_HANDSHAKE_SECONDS,
                                  [WAIT_IDLE] = LIMIT_IDLE_SECONDS,
                                  [WAIT_HEAD] = LIMIT_HEADER_SECONDS,
                                  [WAIT_BODY] = LIMIT_IDLE_SECONDS,
                                  [WAIT_HANDLER] = 0,
                                  [WAIT_READER] = LIMIT_IDLE_SECONDS,
                                  [WAIT_LINGER] = LIMIT_LINGER_SECONDS,
                                  [WAIT_LEAVING] = LEAVING_SECONDS};
    if (waiting != connection->waiting || progressed)
        stream_deadline(connection->stream, seconds[waiting]);
    connection->waiting = waiting;
}

static void wait_for_reader(struct connection *connection)
{
    size_t queued = stream_unsent(connection->stream);
    wait_for(connection, WAIT_READER, queued != connection->last_queued);
    connection->last_queued = queued;
}

/* In a drain an idle connection stays for a moment, since its caller's next request may be on the way. */
static void wait_for_head(struct connection *connection)
{
    bool is_idle = !connection->request.message.has_begun;
    connection->closing = stream_has_ended(connection->stream) || (is_idle && connection->is_dismissed);
    if (is_idle && connection->server->draining && !stream_unsent(connection->stream))
        wait_for(connection, WAIT_LEAVING, false);
    else
        wait_for(connection, is_idle ? WAIT_IDLE : WAIT_HEAD, false);
}

static bool admit(struct connection *connection)
{
    struct server *server = connection->server;
    SSL *tls = stream_tls(connection->stream);
    connection->caller = tls ? mutual_peer(tls) : ROLE_NONE;
    if (server->open[connection->caller] >= LIMIT_CONNECTIONS_PER_CALLER)
        return false;
    const char *label = tls ? SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name) : NULL;
    connection->label = label ? text_copy(label) : NULL;
    connection->admitted = true;
    server->handshakes--;
    server->open[connection->caller]++;
    return true;
}

static void dispatch(struct connection *connection)
{
    struct request *request = &connection->request;
    request->target = buffer_text(&request->message.target);
    request->path = text_slice(request->target, strcspn(request->target, "?"));
    request->caller = connection->caller;
    request->label = connection->label;
    request->tunnel = connection->tunnel;
    if (request->tunnel && text_starts(request->tunnel, "https:"))
        request->tunnel_tls_name = SSL_get_servername(stream_tls(connection->stream), TLSEXT_NAMETYPE_host_name);
    connection->exchange.dispatched = true;
    connection->exchange.dispatched_ms = clock_ms();
    connection->exchange.last = !request->message.keep_alive || connection->server->draining;
    connection->server->options.handle(request, connection->server->options.context);
}

/* Calls the handler's `progress`, and refuses a collected body that has grown past its limit. */
static void run_handler(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct request *request = &connection->request;
    if (exchange->collecting && !exchange->ended) {
        size_t limit = exchange->collect_limit;
        if (request->message.length > (int64_t)limit || evbuffer_get_length(request->message.body) > limit)
            return reply_error(request, 413, "limit.body", "the request's body is larger than %zu bytes", limit);
        if (!request->message.is_complete)
            return;
        exchange->collecting = false;
        TAKE(exchange->progress)(request, exchange->context);
    } else if (exchange->progress && !exchange->ended) {
        exchange->progress(request, exchange->context);
    }
}

static bool takes_body(const struct connection *connection)
{
    return connection->exchange.collecting || connection->exchange.ended ||
           evbuffer_get_length(connection->request.message.body) < LIMIT_QUEUED_BYTES;
}

static void invite_body(struct connection *connection)
{
    const struct message *message = &connection->request.message;
    if (!connection->exchange.invited && !connection->exchange.started && !message->is_complete &&
        headers_get(&message->headers, "expect"))
        evbuffer_add_printf(stream_output(connection->stream), "HTTP/1.1 100 Continue\r\n\r\n");
    connection->exchange.invited = true;
}

/* Moves the present request on. True if it is over and the next may begin. */
static bool serve(struct connection *connection)
{
    struct message *message = &connection->request.message;
    struct exchange *exchange = &connection->exchange;
    struct evbuffer *input = stream_input(connection->stream);
    if (!message->parser)
        message_begin(message, true);
    size_t arrived = evbuffer_get_length(input);
    const char *problem = takes_body(connection) ? message_parse(message, input) : NULL;
    arrived -= evbuffer_get_length(input);
    if (problem) {
        const struct server_options *options = &connection->server->options;
        if (options->on_refusal)
            options->on_refusal(options->context, connection->caller, problem);
        exchange->last = connection->closing = true;
        reply_error(&connection->request, 400, "http", "the request is malformed: %s", problem);
        return false;
    }
    if (!message->has_head) {
        wait_for_head(connection);
        return false;
    }
    if (!exchange->dispatched)
        dispatch(connection);
    run_handler(connection);
    if (!connection->stream)
        return false;
    invite_body(connection);
    if (exchange->ended) {
        release_exchange(connection);
        evbuffer_drain(message->body, SIZE_MAX);
        connection->closing = exchange->last || (!message->is_complete && stream_has_ended(connection->stream));
        wait_for(connection, WAIT_LINGER, false);
        return message->is_complete && !connection->closing;
    }
    /* A caller that has ended its side has gone: nothing else tells of it while the handler is silent. */
    connection->closing = stream_has_ended(connection->stream) && (message->is_complete || !evbuffer_get_length(input));
    if (stream_is_full(connection->stream))
        wait_for_reader(connection);
    else
        wait_for(connection, message->is_complete || !takes_body(connection) ? WAIT_HANDLER : WAIT_BODY, arrived > 0);
    return false;
}

/* Sends what is queued, then reads until the caller closes: closing on unread input would destroy the reply. */
static void linger(struct connection *connection)
{
    struct stream *stream = connection->stream;
    bool answered = connection->request.message.has_begun;
    release_exchange(connection);
    evbuffer_drain(stream_input(stream), SIZE_MAX);
    stream_finish(stream);
    if (!stream_has_finished(stream))
        wait_for_reader(connection);
    else if (stream_has_ended(stream) || !answered)
        connection_close(connection);
    else
        wait_for(connection, WAIT_LINGER, false);
}

void connection_advance(void *context)
{
    struct connection *connection = context;
    const struct server_options *options = &connection->server->options;
    struct stream *stream = connection->stream;
    const char *failure = stream_failure(stream);
    if (!connection->admitted && !failure && stream_is_ready(stream) && !admit(connection))
        failure = "it has too many open connections";
    if (failure) {
        if (!connection->admitted && stream_tls(stream) && options->on_refusal)
            options->on_refusal(options->context, mutual_peer(stream_tls(stream)), failure);
        return connection_close(connection);
    }
    while (!connection->closing && stream_is_ready(stream)) {
        /* A caller that does not read its replies gets no more of them. */
        if (!connection->exchange.dispatched && stream_is_full(stream))
            return wait_for_reader(connection);
        if (!serve(connection))
            break;
        clear_request(connection);
    }
    if (connection->stream && connection->closing)
        linger(connection);
}

static void on_connection(int fd, void *context)
{
    struct server *server = context;
    /* Room is made by dropping the oldest handshake, so that silent callers cannot lock out the others. */
    struct connection *oldest = NULL;
    for (struct connection *at = LIST_FIRST(&server->connections); server->handshakes >= LIMIT_HANDSHAKES && at;
         at = LIST_NEXT(at, link))
        oldest = at->admitted ? oldest : at;
    if (oldest)
        connection_close(oldest);
    struct connection *connection = allocate(sizeof *connection);
    connection->server = server;
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->handshakes++;
    server->total++;
    struct mutual *mutual = server->options.mutual;
    SSL *(*accept_tls)(struct mutual *) = server->options.accept ? server->options.accept : mutual_accept;
    connection->stream = stream_new(server->options.loop, fd, mutual ? accept_tls(mutual) : NULL);
    stream_deadline(connection->stream, LIMIT_HANDSHAKE_SECONDS);
    stream_mind_host(connection->stream);
    stream_watch(connection->stream, connection_advance, connection);
}

static void on_body_drained(struct evbuffer *body, const struct evbuffer_cb_info *change, void *connection)
{
    if (change->orig_size >= LIMIT_QUEUED_BYTES && evbuffer_get_length(body) < LIMIT_QUEUED_BYTES)
        connection_wake(connection);
}

void request_attach(struct request *request, request_handler *progress, void (*release)(void *context), void *context)
{
    struct connection *connection = (struct connection *)request;
    connection->exchange.progress = progress;
    connection->exchange.release = release;
    connection->exchange.context = context;
    connection->exchange.collecting = false;
    evbuffer_remove_cb(request->message.body, on_body_drained, connection);
    must(evbuffer_add_cb(request->message.body, on_body_drained, connection));
    connection_wake(connection);
}

void request_collect(struct request *request, size_t limit, request_handler *done, void (*release)(void *context),
                     void *context)
{
    request_attach(request, done, release, context);
    ((struct connection *)request)->exchange.collecting = true;
    ((struct connection *)request)->exchange.collect_limit = limit;
}

struct server *server_new(const struct server_options *options)
{
    struct server *server = allocate(sizeof *server);
    server->options = *options;
    server->acceptor = acceptor_new(options->loop, options->listener, on_connection, server);
    return server;
}

void server_drain(struct server *server, bool closes_idle, void (*done)(void *context))
{
    acceptor_free(TAKE(server->acceptor));
    server->draining = true;
    server->drained = done;
    for (struct connection *at = LIST_FIRST(&server->connections); at; at = LIST_NEXT(at, link)) {
        at->is_dismissed |= closes_idle;
        at->exchange.last |= !at->exchange.started;
        connection_wake(at);
    }
    server_check_drained(server);
}

size_t server_connections(const struct server *server)
{
    return server->total;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    server->drained = NULL;
    for (struct connection *at = LIST_FIRST(&server->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        connection_close(at);
    }
    acceptor_free(server->acceptor);
    if (server->reaper)
        event_free(server->reaper);
    free(server);
}
