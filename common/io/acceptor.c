#include "io/acceptor.h"

#include "base/bounds.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "io/socket.h"

enum { REST_MICROSECONDS = 50000 };

struct acceptor {
    struct event *readable, *rest;
    void (*on_connection)(int fd, void *context);
    void *context;
};

static void on_readable(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct acceptor *acceptor = context;
    int fd = socket_accept(listener);
    if (fd >= 0) {
        acceptor->on_connection(fd, acceptor->context);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        event_del(acceptor->readable);
        event_add(acceptor->rest, &(struct timeval){.tv_usec = REST_MICROSECONDS});
    }
}

static void on_rested(evutil_socket_t fd, short what, void *acceptor)
{
    (void)fd, (void)what;
    event_add(((struct acceptor *)acceptor)->readable, NULL);
}

struct acceptor *acceptor_new(struct event_base *loop, int listener, void (*on_connection)(int fd, void *context),
                              void *context)
{
    struct acceptor *acceptor = allocate(sizeof *acceptor);
    *acceptor = (struct acceptor){must(event_new(loop, listener, EV_READ | EV_PERSIST, on_readable, acceptor)),
                                  must(evtimer_new(loop, on_rested, acceptor)), on_connection, context};
    event_add(acceptor->readable, NULL);
    return acceptor;
}

void acceptor_free(struct acceptor *acceptor)
{
    if (!acceptor)
        return;
    int listener = event_get_fd(acceptor->readable);
    event_free(acceptor->readable);
    event_free(acceptor->rest);
    close(listener);
    free(acceptor);
}

_Static_assert(LIMIT_CONNECTIONS_PER_CALLER == 1024, "the message names it");
const struct refusal too_many_connections = {
    429, "limit.connections", {"SHarness carries at most 1,024 connections at once on each route: close some"}};
