/* What only a role that streams needs of server.h: back-pressure, trailers, and connections that go on to carry
 * something else. */
#include "base/text.h"
#include "http/connection.h"

#include "base/memory.h"

static void reap(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    for (struct connection *at = LIST_FIRST(&((struct server *)context)->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (!at->stream)
            connection_close(at);
    }
}

struct stream *request_take(struct request *request, int status)
{
    struct connection *connection = (struct connection *)request;
    reply_write_head(request, status);
    connection->exchange.ended = true;
    struct server *server = connection->server;
    if (!server->reaper)
        server->reaper = must(evtimer_new(server->options.loop, reap, server));
    struct stream *stream = TAKE(connection->stream);
    stream_deadline(stream, 0);
    stream_watch(stream, NULL, NULL);
    connection_wake(connection);
    return stream;
}

struct stream *request_upgrade(struct request *request, const char *protocol)
{
    headers_add(&request->reply_headers, "Connection", "Upgrade");
    headers_add(&request->reply_headers, "Upgrade", protocol);
    return request_take(request, 101);
}

void server_adopt(struct server *server, struct stream *stream, enum role_id caller, const char *label,
                  const char *tunnel)
{
    struct connection *connection = allocate(sizeof *connection);
    *connection = (struct connection){.server = server,
                                      .stream = stream,
                                      .caller = caller,
                                      .admitted = true,
                                      .label = label ? text_copy(label) : NULL,
                                      .tunnel = text_copy(tunnel)};
    LIST_INSERT_HEAD(&server->connections, connection, link);
    stream_watch(stream, connection_advance, connection);
}

bool reply_is_full(const struct request *request)
{
    const struct connection *connection = (const struct connection *)request;
    return !connection->exchange.ended && stream_is_full(connection->stream);
}

void reply_end_with(struct request *request, const struct headers *trailers)
{
    struct connection *connection = (struct connection *)request;
    if (connection->exchange.chunked && !connection->exchange.ended && trailers->count) {
        struct evbuffer *output = stream_output(connection->stream);
        evbuffer_add_printf(output, "0\r\n");
        for (size_t i = 0; i < trailers->count; i++)
            if (header_is_valid(trailers->items[i].name, trailers->items[i].value))
                evbuffer_add_printf(output, "%s: %s\r\n", trailers->items[i].name, trailers->items[i].value);
        evbuffer_add_printf(output, "\r\n");
        connection->exchange.chunked = false;
    }
    reply_end(request);
}

void server_return(struct server *server, enum role_id caller)
{
    server->open[caller]--;
    server->total--;
    server_check_drained(server);
}

void server_dismiss(struct server *server, enum role_id caller)
{
    for (struct connection *at = LIST_FIRST(&server->connections); at; at = LIST_NEXT(at, link))
        if (at->caller == caller) {
            at->is_dismissed = true;
            connection_wake(at);
        }
}
