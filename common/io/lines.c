#include "io/lines.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#define BLOCK_BYTES (16 * KIB)

/* False if nothing had arrived. */
static bool read_once(struct lines *lines)
{
    struct buffer *partial = &lines->partial;
    ssize_t length = read(event_get_fd(lines->readable), must(buffer_reserve(partial, BLOCK_BYTES)), BLOCK_BYTES);
    if (length < 0)
        return false;
    buffer_commit(partial, (size_t)length);
    size_t used = 0;
    for (const char *end; (end = memchr(partial->data + used, '\n', partial->length - used));) {
        lines->on_line(lines->context, partial->data + used, (size_t)(end - partial->data) - used);
        used = (size_t)(end - partial->data) + 1;
    }
    buffer_consume(partial, used);
    if (partial->length > LIMIT_AUDIT_LINE_BYTES) {
        lines->on_line(lines->context, NULL, 0);
        buffer_consume(partial, partial->length);
    }
    lines->has_ended = length == 0;
    if (lines->has_ended)
        event_del(lines->readable);
    if (lines->on_pause)
        lines->on_pause(lines->context);
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *lines)
{
    (void)fd, (void)what;
    read_once(lines);
}

void lines_open(struct lines *lines, struct event_base *loop, int fd)
{
    fd_set_nonblocking(fd);
    lines->readable = must(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, lines));
    event_add(lines->readable, NULL);
}

int lines_open_pipe(struct lines *lines, struct event_base *loop)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    lines_open(lines, loop, ends[0]);
    return ends[1];
}

void lines_hold(struct lines *lines, bool is_held)
{
    if (!lines->readable || lines->has_ended)
        return;
    if (is_held)
        event_del(lines->readable);
    else
        event_add(lines->readable, NULL);
}

void lines_drain(struct lines *lines, int wait_ms)
{
    while (lines->readable && !lines->has_ended)
        if (!read_once(lines) && poll(&(struct pollfd){event_get_fd(lines->readable), POLLIN}, 1, wait_ms) == 0)
            return;
}

void lines_close(struct lines *lines)
{
    if (!lines->readable)
        return;
    lines_drain(lines, 0);
    int fd = event_get_fd(lines->readable);
    event_free(TAKE(lines->readable));
    close(fd);
    buffer_free(&lines->partial);
}
