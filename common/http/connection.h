/* Private to server.c, reply.c and takeover.c: the server, one connection, and the state of its present request. */
#pragma once

#include "http/server.h"

#include <sys/queue.h>

struct server {
    struct server_options options;
    struct acceptor *acceptor;
    LIST_HEAD(, connection) connections; /* newest first */
    struct event *reaper;                /* from the first upgrade on: frees connections whose stream was handed over */
    size_t open[ROLE_COUNT], handshakes, total;
    void (*drained)(void *context);
    bool draining;
};

struct connection {
    struct request request; /* first, so that a request leads to its connection */
    struct server *server;
    LIST_ENTRY(connection) link;
    struct stream *stream; /* NULL once it is upgraded */
    enum role_id caller;
    char *label, *tunnel;
    bool admitted, closing, is_dismissed;
    enum waiting {
        WAIT_HANDSHAKE,
        WAIT_IDLE,
        WAIT_HEAD,
        WAIT_BODY,
        WAIT_HANDLER,
        WAIT_READER,
        WAIT_LINGER,
        WAIT_LEAVING
    } waiting;
    size_t last_queued;

    struct exchange {
        request_handler *progress;
        void (*release)(void *context);
        void *context;
        size_t collect_limit;
        int64_t dispatched_ms;
        bool dispatched, collecting, invited, started, ended, chunked, bodiless, last;
    } exchange;
};

void connection_advance(void *context);
/* Lets the server take its next step from the event loop. */
void connection_wake(struct connection *connection);
/* The status line and request->reply_headers. */
void reply_write_head(struct request *request, int status);
void connection_close(struct connection *connection);
/* Calls `drained` if nothing is open any more. */
void server_check_drained(struct server *server);
