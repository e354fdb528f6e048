#include "http/stream.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "io/socket.h"
#include "tls/mutual.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#define RECORD_BYTES (16 * KIB)
#define RECORD_OVERHEAD_BYTES 22 /* in TLS 1.3 */
#define SHORT_BYTES (4 * KIB)
#define READ_BYTES (64 * KIB)
#define BLOCK_BYTES (READ_BYTES - 64) /* libevent adds a header, and rounds up to a power of two */
#define BATCH_BYTES (128 * KIB)

struct stream {
    int fd;
    SSL *tls, *next_tls;
    SSL *outer_tls; /* the one that `tls` runs inside, and owns */
    struct evbuffer *input, *output;
    struct evbuffer *sealed; /* TLS records, gathered so that many leave in one system call */
    struct event *readable, *writable, *deadline, *host_check;
    stream_notify *notify;
    void *context;
    const char *failure;
    short waiting; /* EV_READ and EV_WRITE: what this step found itself blocked on */
    bool stepping, ended, finishing, finished;
};

/* Notes what a TLS call that did not succeed is waiting for, or why it failed. */
static void note_tls_result(struct stream *stream, int result)
{
    int saved = errno, reason = SSL_get_error(stream->tls, result);
    if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE) {
        stream->waiting |= reason == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE;
        return;
    }
    const char *text = mutual_refusal(stream->tls);
    text = text ? text : ERR_reason_error_string(ERR_peek_last_error());
    stream->failure = text                                   ? text
                      : reason == SSL_ERROR_SYSCALL && saved ? strerror(saved)
                                                             : "the connection was closed";
    ERR_clear_error();
}

static void note_socket_error(struct stream *stream, short direction)
{
    if (errno == EAGAIN || errno == EINTR)
        stream->waiting |= direction;
    else
        stream->failure = strerror(errno);
}

static bool send_all(struct stream *stream, struct evbuffer *data)
{
    while (evbuffer_get_length(data)) {
        if (evbuffer_write(data, stream->fd) < 0) {
            note_socket_error(stream, EV_WRITE);
            return false;
        }
    }
    return true;
}

/* How much of the output to seal next. Only short pieces are worth the copy that joins them. */
static size_t next_record_length(const struct stream *stream)
{
    size_t most = RECORD_BYTES - (stream->outer_tls ? RECORD_OVERHEAD_BYTES : 0); /* to fit one outer record */
    size_t length = evbuffer_get_contiguous_space(stream->output);
    length = length < SHORT_BYTES ? evbuffer_get_length(stream->output) : length;
    return length < most ? length : most;
}

static void send_output(struct stream *stream)
{
    for (size_t length; stream->tls && (length = next_record_length(stream));) {
        if (evbuffer_get_length(stream->sealed) >= BATCH_BYTES && !send_all(stream, stream->sealed))
            return;
        int sent = SSL_write(stream->tls, evbuffer_pullup(stream->output, (ssize_t)length), (int)length);
        if (sent <= 0)
            return note_tls_result(stream, sent);
        evbuffer_drain(stream->output, (size_t)sent);
    }
    if (stream->tls && stream->finishing && !(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN)) {
        int result = SSL_shutdown(stream->tls);
        if (result < 0)
            return note_tls_result(stream, result);
    }
    if (!send_all(stream, stream->tls ? stream->sealed : stream->output) || !stream->finishing || stream->finished)
        return;
    shutdown(stream->fd, SHUT_WR);
    stream->finished = true;
}

/* 0 once it has noted what the stream waits for, or that it has ended or failed. */
static size_t read_some(struct stream *stream, char *into, size_t room)
{
    ssize_t length = stream->tls ? SSL_read(stream->tls, into, (int)room) : read(stream->fd, into, room);
    if (length > 0)
        return (size_t)length;
    if (stream->tls ? SSL_get_error(stream->tls, (int)length) == SSL_ERROR_ZERO_RETURN : length == 0)
        stream->ended = true;
    else if (stream->tls)
        note_tls_result(stream, (int)length);
    else
        note_socket_error(stream, EV_READ);
    return 0;
}

/* Reads straight into the input. False if there is no more for now. */
static bool receive_block(struct stream *stream)
{
    struct evbuffer_iovec space;
    if (evbuffer_reserve_space(stream->input, BLOCK_BYTES, &space, 1) != 1)
        abort();
    size_t filled = 0, length = 1;
    while (length && filled < space.iov_len)
        filled += length = read_some(stream, (char *)space.iov_base + filled, space.iov_len - filled);
    space.iov_len = filled;
    evbuffer_commit_space(stream->input, &space, 1);
    return length > 0;
}

/* Whether bytes have left the socket but not reached the input, so that no event would tell of them. */
static bool holds_unread(const struct stream *stream)
{
    return (stream->tls && (SSL_has_pending(stream->tls) || BIO_pending(SSL_get_rbio(stream->tls)))) ||
           (stream->outer_tls && SSL_has_pending(stream->outer_tls));
}

static void receive_input(struct stream *stream)
{
    for (size_t received = 0; !stream->ended && evbuffer_get_length(stream->input) < LIMIT_QUEUED_BYTES;) {
        if (received >= SHORT_BYTES) {
            if (receive_block(stream))
                continue;
            return;
        }
        /* Starting on the stack keeps idle connections and short messages from holding a block. */
        char data[RECORD_BYTES];
        size_t length = read_some(stream, data, sizeof data);
        if (!length)
            return;
        evbuffer_add(stream->input, data, length);
        received += length;
        /* After a short message, another read would almost always find nothing. */
        if (received < SHORT_BYTES && !stream->failure && !holds_unread(stream)) {
            stream->waiting |= EV_READ;
            return;
        }
    }
}

static int gather(BIO *bio, const char *data, int length)
{
    struct evbuffer *sealed = BIO_get_data(bio);
    /* Should OpenSSL answer a peer that never reads, the stream fails before the answers pile up. */
    return evbuffer_get_length(sealed) > 2 * BATCH_BYTES || evbuffer_add(sealed, data, (size_t)length) ? -1 : length;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *gathering_bio(struct evbuffer *sealed)
{
    static BIO_METHOD *method;
    if (!method) {
        method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "gather"));
        BIO_meth_set_write(method, gather);
        BIO_meth_set_ctrl(method, control);
    }
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, sealed);
    BIO_set_init(bio, 1);
    return bio;
}

static void adopt_tls(struct stream *stream, SSL *tls)
{
    BIO *below = must(stream->tls ? BIO_new(BIO_f_ssl()) : BIO_new_socket(stream->fd, BIO_NOCLOSE));
    if (stream->tls)
        BIO_set_ssl(below, stream->tls, BIO_CLOSE);
    SSL_set_bio(tls, below, stream->tls ? below : gathering_bio(stream->sealed));
    if (!stream->tls)
        SSL_set_default_read_buffer_len(tls, READ_BYTES);
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(tls, 1);
    long early = (long)evbuffer_get_length(stream->input);
    if (early && BIO_up_ref(below)) { /* what was read ahead is the start of the handshake */
        SSL_set0_rbio(tls, BIO_push(must(BIO_new(BIO_f_buffer())), below));
        BIO_set_buffer_read_data(SSL_get_rbio(tls), evbuffer_pullup(stream->input, -1), early);
        evbuffer_drain(stream->input, SIZE_MAX);
    }
    stream->outer_tls = stream->tls;
    stream->tls = tls;
}

static void transfer(struct stream *stream, bool may_read)
{
    if (stream->next_tls) {
        send_output(stream);
        if (stream->failure || evbuffer_get_length(stream->output))
            return;
        adopt_tls(stream, TAKE(stream->next_tls));
    }
    if (!stream_is_ready(stream)) {
        int result = SSL_do_handshake(stream->tls);
        if (result <= 0)
            return note_tls_result(stream, result);
        may_read = true;
    }
    send_output(stream);
    /* After a failed write too: the peer's last words usually say why it closed. */
    if (may_read || stream->failure)
        receive_input(stream);
    else
        stream->waiting |= EV_READ;
}

static void set_event(struct event *event, bool wanted)
{
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

static void step(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct stream *stream = context;
    if (what & EV_TIMEOUT && !stream->failure)
        stream->failure = "timed out";
    bool was_reading = event_pending(stream->readable, EV_READ, NULL);
    stream->waiting = 0;
    stream->stepping = true;
    if (!stream->failure)
        transfer(stream, what & EV_READ || !was_reading);
    /* A handshake's messages, and the alert that ends a failed one. */
    const char *failure = stream->failure;
    if (!(stream->waiting & EV_WRITE) && !send_all(stream, stream->sealed) && failure)
        stream->failure = failure;
    stream->stepping = false;
    /* Each event is changed only when it must be, since deleting one also cancels a pending wake. */
    bool reads = !stream->failure && stream->waiting & EV_READ, writes = !stream->failure && stream->waiting & EV_WRITE;
    if (reads != was_reading)
        set_event(stream->readable, reads);
    if (writes != (event_pending(stream->writable, EV_WRITE, NULL) != 0))
        set_event(stream->writable, writes);
    if (stream->notify)
        stream->notify(stream->context);
}

void stream_wake(struct stream *stream)
{
    if (!stream->stepping)
        event_active(stream->writable, EV_WRITE, 0);
}

static void on_output(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *stream)
{
    (void)buffer;
    if (change->n_added && !change->orig_size)
        stream_wake(stream);
}

static void on_input(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *stream)
{
    if (change->orig_size >= LIMIT_QUEUED_BYTES && evbuffer_get_length(buffer) < LIMIT_QUEUED_BYTES)
        stream_wake(stream);
}

struct stream *stream_new(struct event_base *loop, int fd, SSL *tls)
{
    struct stream *stream = allocate(sizeof *stream);
    stream->fd = fd;
    stream->input = must(evbuffer_new());
    stream->output = must(evbuffer_new());
    stream->sealed = must(evbuffer_new());
    must(evbuffer_add_cb(stream->input, on_input, stream));
    must(evbuffer_add_cb(stream->output, on_output, stream));
    stream->readable = must(event_new(loop, fd, EV_READ | EV_PERSIST, step, stream));
    stream->writable = must(event_new(loop, fd, EV_WRITE | EV_PERSIST, step, stream));
    stream->deadline = must(evtimer_new(loop, step, stream));
    if (tls)
        adopt_tls(stream, tls);
    stream_wake(stream);
    return stream;
}

void stream_watch(struct stream *stream, stream_notify *notify, void *context)
{
    stream->notify = notify;
    stream->context = context;
    stream_wake(stream);
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    event_free(stream->readable);
    event_free(stream->writable);
    event_free(stream->deadline);
    if (stream->host_check)
        event_free(stream->host_check);
    evbuffer_free(stream->input);
    evbuffer_free(stream->output);
    SSL_free(stream->tls);
    SSL_free(stream->next_tls);
    evbuffer_free(stream->sealed);
    ERR_clear_error();
    close(stream->fd);
    free(stream);
}

struct evbuffer *stream_input(const struct stream *stream)
{
    return stream->input;
}

struct evbuffer *stream_output(const struct stream *stream)
{
    return stream->output;
}

size_t stream_unsent(const struct stream *stream)
{
    return evbuffer_get_length(stream->output) + evbuffer_get_length(stream->sealed);
}

bool stream_is_full(const struct stream *stream)
{
    return evbuffer_get_length(stream->output) >= LIMIT_QUEUED_BYTES;
}

bool stream_is_ready(const struct stream *stream)
{
    return !stream->next_tls && (!stream->tls || SSL_is_init_finished(stream->tls));
}

bool stream_has_ended(const struct stream *stream)
{
    return stream->ended || stream->failure;
}

bool stream_has_finished(const struct stream *stream)
{
    return stream->finished || stream->failure;
}

const char *stream_failure(const struct stream *stream)
{
    return stream->failure;
}

SSL *stream_tls(const struct stream *stream)
{
    return stream->tls;
}

void stream_finish(struct stream *stream)
{
    if (!stream->finishing)
        stream_wake(stream);
    stream->finishing = true;
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
    stream->next_tls = tls;
    stream_wake(stream);
}

void stream_deadline(struct stream *stream, int seconds)
{
    if (seconds)
        event_add(stream->deadline, &(struct timeval){.tv_sec = seconds});
    else
        event_del(stream->deadline);
}

static void check_host(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct stream *stream = context;
    if (!stream->failure && stream_is_ready(stream) && socket_is_unheard(stream->fd)) {
        stream->failure = "its host has stopped answering";
        stream_wake(stream);
    }
}

void stream_mind_host(struct stream *stream)
{
    if (!socket_keep_alive(stream->fd))
        return;
    stream->host_check = must(event_new(event_get_base(stream->deadline), -1, EV_PERSIST, check_host, stream));
    event_add(stream->host_check, &(struct timeval){.tv_sec = PROBE_SECONDS});
}
