#include "io/outlet.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <string.h>

struct outlet {
    struct outlet_options options;
    struct buffer queue;
    struct event *room;
    int failure;
};

static void give_up(struct outlet *outlet, int failure)
{
    outlet->failure = failure;
    buffer_free(&outlet->queue);
    event_del(outlet->room);
}

/* Whether anything left. */
static bool send_queue(struct outlet *outlet)
{
    ssize_t written = output_try(outlet->options.fd, outlet->queue.data, outlet->queue.length);
    if (written < 0)
        give_up(outlet, errno);
    else
        buffer_consume(&outlet->queue, (size_t)written);
    return written != 0;
}

/* The loop cannot wait for a regular file, whose short write means that the next one fails. */
static void await_room(struct outlet *outlet)
{
    const struct timeval patience = {.tv_sec = outlet->options.patience_seconds};
    if (outlet->queue.length && event_add(outlet->room, patience.tv_sec ? &patience : NULL) < 0)
        give_up(outlet, EIO);
}

/* It tries once more after its patience, which also runs out while this process is suspended. */
static void on_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct outlet *outlet = context;
    if (!send_queue(outlet) && what & EV_TIMEOUT)
        give_up(outlet, ETIMEDOUT);
    await_room(outlet);
    if (outlet->options.on_change)
        outlet->options.on_change(outlet->options.context);
}

struct outlet *outlet_new(const struct outlet_options *options)
{
    struct outlet *outlet = allocate(sizeof *outlet);
    outlet->options = *options;
    outlet->room = must(event_new(options->loop, options->fd, EV_WRITE, on_room, outlet));
    return outlet;
}

void outlet_write(struct outlet *outlet, const void *data, size_t length)
{
    bool is_waiting = outlet->queue.length > 0;
    if (outlet->failure || !length)
        return;
    if (!buffer_append(&outlet->queue, data, length))
        return give_up(outlet, ENOBUFS);
    if (is_waiting)
        return;
    /* Twice, since only the write after a short one tells that a disk is full. */
    if (send_queue(outlet) && outlet->queue.length)
        send_queue(outlet);
    await_room(outlet);
}

void outlet_say(void *outlet, const char *text)
{
    if (outlet_queued(outlet) < LIMIT_UNREAD_BYTES)
        outlet_write(outlet, text, strlen(text));
}

size_t outlet_queued(const struct outlet *outlet)
{
    return outlet->queue.length;
}

int outlet_failure(const struct outlet *outlet)
{
    return outlet->failure;
}

void outlet_flush(struct outlet *outlet, int patience_ms)
{
    if (!output_write(outlet->options.fd, outlet->queue.data, outlet->queue.length, patience_ms))
        outlet->failure = errno;
    buffer_free(&outlet->queue);
    event_del(outlet->room);
}

void outlet_free(struct outlet *outlet)
{
    if (!outlet)
        return;
    event_free(outlet->room);
    buffer_free(&outlet->queue);
    free(outlet);
}
