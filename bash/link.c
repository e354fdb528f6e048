#include "link.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "filter/filter.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define READ_BYTES (64 * KIB)
#define LARGEST_PIPE MIB
/* An unfinished line is passed on after this much silence, and at the latest after the longest wait. */
enum { PAUSE_MS = 100, TERMINAL_PAUSE_MS = 5, LONGEST_WAIT_MS = 500 };
enum { TAIL_BYTES = 512, MOST_HELD_ORDERS = 16 };

struct output {
    struct link *link;
    struct event *readable; /* NULL once it is closed */
    struct event *quiet;
    int64_t busy_since; /* when output began to arrive without a pause; 0 in one */
    struct filter_stream *filter;
    char tail[TAIL_BYTES + 1];
};

struct link {
    struct link_options options;
    uint32_t streams;
    struct seat seat;
    struct event *reported, *sendable, *writable;
    struct buffer invocation, input;
    size_t invocation_sent, input_sent;
    struct order held[MOST_HELD_ORDERS];
    size_t held_count;
    struct output outputs[2];
    bool started, input_ends, paused;
};

static void close_event(struct event **event)
{
    if (!*event)
        return;
    int fd = event_get_fd(*event);
    event_free(TAKE(*event));
    close(fd);
}

static void set_paused(struct link *link, bool paused)
{
    for (size_t i = 0; link->paused != paused && i < COUNT(link->outputs); i++)
        if (link->outputs[i].readable)
            (void)(paused ? event_del(link->outputs[i].readable) : event_add(link->outputs[i].readable, NULL));
    link->paused = paused;
}

void link_resume(struct link *link)
{
    set_paused(link, false);
}

static void deliver(struct output *output, const struct buffer *filtered)
{
    struct link *link = output->link;
    if (!filtered->length)
        return;
    size_t kept = filtered->length < TAIL_BYTES ? filtered->length : TAIL_BYTES;
    size_t old = strlen(output->tail), dropped = old + kept > TAIL_BYTES ? old + kept - TAIL_BYTES : 0;
    memmove(output->tail, output->tail + dropped, old - dropped);
    memcpy(output->tail + old - dropped, filtered->data + filtered->length - kept, kept + 1);
    int stream = output == &link->outputs[0] ? STDOUT_FILENO : STDERR_FILENO;
    if (!link->options.events->output(link->options.context, stream, filtered->data, filtered->length))
        set_paused(link, true);
}

static void on_quiet(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct output *output = context;
    int waiting = 0;
    AUTO_BUFFER filtered = {0};
    output->busy_since = 0;
    if (output->readable && ioctl(event_get_fd(output->readable), FIONREAD, &waiting) == 0 && waiting)
        return;
    filter_stream_pause(output->filter, &filtered);
    deliver(output, &filtered);
}

static void await_quiet(struct output *output)
{
    int64_t now = clock_ms();
    long pause_ms = output->link->streams & STREAMS_TERMINAL ? TERMINAL_PAUSE_MS : PAUSE_MS;
    output->busy_since = output->busy_since ? output->busy_since : now;
    if (now - output->busy_since < LONGEST_WAIT_MS)
        event_add(output->quiet, &(struct timeval){.tv_usec = pause_ms * 1000});
}

/* Returns how much it read. */
static size_t read_output(struct output *output)
{
    char data[READ_BYTES];
    ssize_t length = read(event_get_fd(output->readable), data, sizeof data);
    AUTO_BUFFER filtered = {0};
    if (length > 0) {
        filter_stream_push(output->filter, data, (size_t)length, &filtered);
        await_quiet(output);
    } else if (length == 0 || errno != EAGAIN) {
        filter_stream_finish(output->filter, &filtered);
        close_event(&output->readable);
    }
    deliver(output, &filtered);
    return length > 0 ? (size_t)length : 0;
}

static void on_output(evutil_socket_t fd, short what, void *output)
{
    (void)fd, (void)what;
    read_output(output);
}

/* Takes what the command wrote before it ended. A background process may go on writing, hence the bound. */
static void finish_output(struct output *output)
{
    size_t total = 0;
    for (size_t length = 1; length && output->readable && total <= LARGEST_PIPE; total += length)
        length = read_output(output);
    AUTO_BUFFER filtered = {0};
    filter_stream_finish(output->filter, &filtered);
    deliver(output, &filtered);
}

static void report_consumed(struct link *link)
{
    int unread = 0;
    /* A pipe that the command has enlarged no longer tells when it is empty, so all that is in it counts as read. */
    if (link->writable && fcntl(event_get_fd(link->writable), F_GETPIPE_SZ) == getpagesize())
        ioctl(event_get_fd(link->writable), FIONREAD, &unread);
    if (link->input_sent > (size_t)unread && link->options.events->consumed)
        link->options.events->consumed(link->options.context, link->input_sent - (size_t)unread);
    link->input_sent = 0;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct link *link = context;
    bool has_sent_all = link->input_sent == link->input.length;
    ssize_t length =
        has_sent_all ? 0 : write(fd, link->input.data + link->input_sent, link->input.length - link->input_sent);
    if (length >= 0 ? !has_sent_all : errno == EAGAIN) {
        link->input_sent += length > 0 ? (size_t)length : 0;
        event_add(link->writable, NULL);
        return;
    }
    report_consumed(link);
    buffer_free(&link->input);
    if (length < 0 || link->input_ends)
        close_event(&link->writable);
}

bool link_input(struct link *link, const void *data, size_t length)
{
    if (link->input.length)
        return false;
    buffer_append(&link->input, data, length);
    if (link->writable)
        event_add(link->writable, NULL);
    return true;
}

void link_end_input(struct link *link)
{
    link->input_ends = true;
    if (!link->input.length)
        close_event(&link->writable);
}

void link_close_output(struct link *link, int stream)
{
    close_event(&link->outputs[stream == STDERR_FILENO].readable);
}

void link_order(struct link *link, struct order order)
{
    if (link->started)
        send(link->seat.control, &order, sizeof order, MSG_NOSIGNAL);
    else if (link->held_count < MOST_HELD_ORDERS)
        link->held[link->held_count++] = order;
}

static void adopt_streams(struct link *link, const int *fds, size_t count)
{
    struct event_base *loop = link->options.role->loop;
    size_t first_output = link->streams & STREAMS_NO_INPUT && !(link->streams & STREAMS_TERMINAL) ? 0 : 1;
    for (size_t i = 0; i < count; i++) {
        fd_set_nonblocking(fds[i]);
        if (i < first_output) {
            link->writable = must(event_new(loop, fds[i], EV_WRITE, on_writable, link));
            continue;
        }
        struct output *output = &link->outputs[i > first_output];
        output->readable = must(event_new(loop, fds[i], EV_READ | EV_PERSIST, on_output, output));
        event_add(output->readable, NULL);
    }
    if (link->writable && link->input.length)
        event_add(link->writable, NULL);
    else if (link->input_ends)
        close_event(&link->writable);
    link->started = true;
    for (size_t i = 0; i < link->held_count; i++)
        link_order(link, link->held[i]);
    seat_prepare(link->options.profile);
}

static void finish(struct link *link, const struct report *report)
{
    int open[COUNT(link->outputs)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(link->outputs); i++) {
        finish_output(&link->outputs[i]);
        if (link->outputs[i].readable)
            open[count++] = event_get_fd(link->outputs[i].readable);
    }
    report_consumed(link);
    event_del(link->reported);
    /* If this fails, the supervisor has gone or will kill what is left. */
    (void)!message_send(link->seat.control, &(struct order){ORDER_DETACH}, sizeof(struct order), open, count);
    link->options.ended(link->options.owner, report);
}

static void on_report(evutil_socket_t control, short what, void *context)
{
    (void)what;
    struct link *link = context;
    struct report report;
    int fds[3];
    size_t count = link->started ? 0 : COUNT(fds);
    ssize_t length = message_receive(control, &report, sizeof report, fds, &count);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length != sizeof report)
        report = (struct report){REPORT_ENDED, .wait_status = SIGKILL, .failure = link->started ? 0 : ECONNRESET};
    if (report.kind == REPORT_STARTED)
        adopt_streams(link, fds, count);
    else if (report.kind == REPORT_ENDED)
        finish(link, &report);
    else if (link->options.events->stopped)
        link->options.events->stopped(link->options.context);
}

static void send_invocation(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct link *link = context;
    for (size_t left; (left = link->invocation.length - link->invocation_sent);) {
        ssize_t sent = send(socket, link->invocation.data + link->invocation_sent, left, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            event_add(link->sendable, NULL);
        if (sent < 0)
            return;
        link->invocation_sent += (size_t)sent;
    }
    buffer_free(&link->invocation);
}

struct link *link_new(const struct link_options *options)
{
    struct link *link = allocate(sizeof *link);
    link->options = *options;
    link->seat = (struct seat){-1, -1};
    for (size_t i = 0; i < COUNT(link->outputs); i++) {
        link->outputs[i].link = link;
        link->outputs[i].quiet = must(evtimer_new(options->role->loop, on_quiet, &link->outputs[i]));
        link->outputs[i].filter = filter_stream_new(options->role->filter);
    }
    return link;
}

bool link_start(struct link *link, const struct invocation *invocation, struct error *error)
{
    if (!seat_take(link->options.profile, &link->seat, error))
        return false;
    link->streams = invocation->streams;
    invocation_encode(invocation, &link->invocation);
    /* If the supervisor has ended, its report says why. */
    struct order order = {ORDER_RUN, (uint32_t)link->invocation.length, invocation->streams, invocation->window};
    send(link->seat.control, &order, sizeof order, MSG_NOSIGNAL);
    struct event_base *loop = link->options.role->loop;
    link->reported = must(event_new(loop, link->seat.control, EV_READ | EV_PERSIST, on_report, link));
    link->sendable = must(event_new(loop, link->seat.invocation, EV_WRITE, send_invocation, link));
    event_add(link->reported, NULL);
    send_invocation(link->seat.invocation, 0, link);
    return true;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    if (link->reported) {
        event_free(link->reported);
        event_free(link->sendable);
    }
    seat_close(&link->seat);
    close_event(&link->writable);
    for (size_t i = 0; i < COUNT(link->outputs); i++) {
        close_event(&link->outputs[i].readable);
        event_free(link->outputs[i].quiet);
        filter_stream_free(link->outputs[i].filter);
    }
    buffer_free(&link->invocation);
    buffer_free(&link->input);
    free(link);
}

size_t link_filtered(const struct link *link)
{
    return filter_stream_count(link->outputs[0].filter) + filter_stream_count(link->outputs[1].filter);
}

bool link_last_said(const struct link *link, const char *text)
{
    return strcasestr(link->outputs[0].tail, text) || strcasestr(link->outputs[1].tail, text);
}
