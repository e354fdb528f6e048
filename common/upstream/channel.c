/* A transfer that keeps its connection to itself. libcurl only dials it, and runs its TLS. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "upstream/transfer.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { RECORD_BYTES = 16384, MOST_READS_PER_TURN = 16 };

struct channel {
    struct pool pool;
    struct event *readable, *writable; /* once it is open */
    char *opening;                     /* of a WebSocket: the request's head, which is wiped once it is sent */
    size_t opening_sent;
    struct message reply; /* to that head; after any status but 101, nothing more is sent */
    struct evbuffer *input;
    size_t stalled; /* the length of a write that TLS must be given again */
    unsigned handshakes;
    bool lacks_http2; /* it was offered, and the host has not chosen it */
    bool is_switched, host_has_ended, caller_has_ended;
};

static char *opening_of(const struct transfer *transfer, const struct transfer_request *request)
{
    AUTO_FREE char *origin = url_origin(request->url);
    AUTO_WIPED head = {0};
    buffer_reserve(&head, 2 * (LIMIT_HEADER_BYTES + LIMIT_SECRET_BYTES)); /* so that no copy is left by growing */
    buffer_printf(&head, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n",
                  request->target, strrchr(origin, '/') + 1);
    /* To libcurl, "Name:" removes a header and "Name;" is an empty one. */
    for (const struct curl_slist *line = transfer->sent_headers; line; line = line->next) {
        int name = (int)strcspn(line->data, ":;");
        if (!text_equal(line->data + name, ":"))
            buffer_printf(&head, "%.*s:%s\r\n", name, line->data, line->data + name + 1);
    }
    buffer_append_text(&head, "\r\n");
    return text_copy(buffer_text(&head));
}

static void drop_opening(struct channel *channel)
{
    if (channel->opening)
        explicit_bzero(channel->opening, strlen(channel->opening));
    free(TAKE(channel->opening));
}

static void note_protocol(const SSL *connection, int where, int value)
{
    (void)value;
    struct channel *channel = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    const unsigned char *protocol;
    unsigned length;
    SSL_get0_alpn_selected(connection, &protocol, &length);
    if (where & SSL_CB_HANDSHAKE_DONE)
        channel->lacks_http2 = length != strlen("h2");
}

/* libcurl offers no protocol on a connection that it only dials. A company proxy's handshake comes first. */
static CURLcode offer_http2(CURL *handle, void *context, void *owner)
{
    (void)handle;
    static const unsigned char offered[] = "\2h2\10http/1.1";
    struct transfer *transfer = owner;
    if (!roots_apply(&transfer->upstream->roots, context))
        return CURLE_SSL_CACERT_BADFILE;
    if (transfer->proxy_has_tls && transfer->channel->handshakes++ % 2 == 0)
        return CURLE_OK;
    SSL_CTX_set_app_data(context, transfer->channel);
    SSL_CTX_set_info_callback(context, note_protocol);
    return SSL_CTX_set_alpn_protos(context, offered, sizeof offered - 1) == 0 ? CURLE_OK : CURLE_OUT_OF_MEMORY;
}

void channel_prepare(struct transfer *transfer, const struct transfer_request *request, struct event_base *loop)
{
    struct channel *channel = transfer->channel = allocate(sizeof *channel);
    pool_start(&channel->pool, loop, transfer_finished);
    transfer->pool = &channel->pool;
    channel->input = must(evbuffer_new());
    channel->is_switched = request->channel != CHANNEL_WEBSOCKET;
    if (request->channel == CHANNEL_HTTP2 && request->url->is_https) {
        channel->lacks_http2 = true;
        curl_easy_setopt(transfer->handle, CURLOPT_SSL_ENABLE_ALPN, 0L);
        curl_easy_setopt(transfer->handle, CURLOPT_SSL_CTX_FUNCTION, offer_http2);
        curl_easy_setopt(transfer->handle, CURLOPT_SSL_CTX_DATA, transfer);
    }
    if (!channel->is_switched) {
        channel->opening = opening_of(transfer, request);
        message_begin(&channel->reply, false);
    }
    curl_easy_setopt(transfer->handle, CURLOPT_CONNECT_ONLY, 1L);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    event_active(((struct transfer *)context)->wake, EV_TIMEOUT, 0);
}

void channel_open(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    curl_socket_t fd = CURL_SOCKET_BAD;
    if (curl_easy_getinfo(transfer->handle, CURLINFO_ACTIVESOCKET, &fd) != CURLE_OK || fd == CURL_SOCKET_BAD)
        return transfer_finished(transfer, CURLE_COULDNT_CONNECT);
    /* One of the name's other addresses may have been refused. */
    transfer->rule = NULL;
    *transfer->failure.text = '\0';
    channel->readable = must(event_new(channel->pool.loop, fd, EV_READ, on_ready, transfer));
    channel->writable = must(event_new(channel->pool.loop, fd, EV_WRITE, on_ready, transfer));
    transfer->has_head = channel->is_switched;
    if (channel->is_switched && !transfer->cancelled)
        transfer_head(transfer, channel->lacks_http2 ? 505 : 200, &(struct headers){0}, LENGTH_UNKNOWN);
    event_active(transfer->wake, EV_TIMEOUT, 0);
}

static CURLcode send_opening(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    CURLcode result = CURLE_OK;
    for (size_t sent = 0; result == CURLE_OK && channel->opening; sent = 0) {
        const char *rest = channel->opening + channel->opening_sent;
        result = curl_easy_send(transfer->handle, rest, strlen(rest), &sent);
        channel->opening_sent += sent;
        if (!rest[sent])
            drop_opening(channel);
    }
    return result;
}

static CURLcode send_body(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    while (evbuffer_get_length(transfer->body)) {
        size_t sent,
            length = channel->stalled ? channel->stalled : MIN(evbuffer_get_length(transfer->body), RECORD_BYTES);
        /* OpenSSL wants a stalled write again at the same address. */
        static char record[RECORD_BYTES];
        evbuffer_copyout(transfer->body, record, length);
        CURLcode result = curl_easy_send(transfer->handle, record, length, &sent);
        channel->stalled = result == CURLE_AGAIN ? length : 0;
        if (result != CURLE_OK)
            return result;
        evbuffer_drain(transfer->body, sent);
    }
    if (transfer->body_is_complete && !channel->caller_has_ended)
        shutdown(event_get_fd(channel->writable), SHUT_WR);
    channel->caller_has_ended = transfer->body_is_complete;
    return CURLE_OK;
}

static void deliver(struct transfer *transfer, struct evbuffer *data)
{
    size_t length = evbuffer_get_length(data);
    if (length && !transfer->cancelled)
        transfer->reader_is_full = !transfer->events.data(transfer->context, (char *)evbuffer_pullup(data, -1), length);
    evbuffer_drain(data, length);
}

static bool read_reply(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    struct message *reply = &channel->reply;
    const char *problem = message_parse(reply, channel->input);
    const char *protocol = headers_get(&reply->headers, "upgrade");
    channel->is_switched = reply->has_head && reply->status == 101;
    if (problem || (reply->has_head && reply->status < 200 && (!protocol || strcasecmp(protocol, "websocket") != 0)))
        return fail(&transfer->failure, "the reply of %s opens no WebSocket: %s", transfer->host,
                    problem ? problem : "it switches to another protocol");
    if (reply->has_head && !transfer->has_head) {
        transfer->has_head = true;
        transfer_head(transfer, reply->status, &reply->headers, LENGTH_UNKNOWN);
    }
    deliver(transfer, reply->body);
    return true;
}

/* libcurl may hold bytes of which no event would tell, so only CURLE_AGAIN says that there is no more. */
static CURLcode receive(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    for (int reads = 0; !channel->host_has_ended && !transfer->reader_is_full && !transfer->cancelled; reads++) {
        char data[RECORD_BYTES];
        size_t length;
        if (reads == MOST_READS_PER_TURN) {
            evtimer_add(transfer->wake, &(struct timeval){0});
            break;
        }
        CURLcode result = curl_easy_recv(transfer->handle, data, sizeof data, &length);
        if (result != CURLE_OK)
            return result;
        evbuffer_add(channel->input, data, length);
        if (!channel->is_switched && !read_reply(transfer))
            return CURLE_WEIRD_SERVER_REPLY;
        if (channel->is_switched)
            deliver(transfer, channel->input);
        channel->host_has_ended = !length || (!channel->is_switched && channel->reply.is_complete);
        if (!length && channel->is_switched && !transfer->cancelled)
            transfer->events.shut(transfer->context);
    }
    return CURLE_OK;
}

/* A reply with neither a length nor chunks ends with its connection. */
static bool reply_is_whole(const struct message *reply)
{
    return reply->is_complete || (reply->has_head && reply->length == 0);
}

bool channel_run(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    if (!channel->readable)
        return false;
    /* The host's last words come first, since they may say why a write fails. */
    CURLcode received = receive(transfer);
    CURLcode sent = channel->is_switched && !channel->opening ? send_body(transfer) : send_opening(transfer);
    bool send_failed = sent != CURLE_OK && sent != CURLE_AGAIN;
    if (received == CURLE_AGAIN)
        event_add(channel->readable, NULL);
    if (sent == CURLE_AGAIN)
        event_add(channel->writable, NULL);
    if (received != CURLE_OK && received != CURLE_AGAIN)
        transfer_finished(transfer, received);
    else if (send_failed && (received == CURLE_AGAIN || channel->host_has_ended))
        transfer_finished(transfer, sent);
    else if (channel->host_has_ended && !channel->is_switched)
        transfer_finished(transfer, reply_is_whole(&channel->reply) ? CURLE_OK : CURLE_PARTIAL_FILE);
    else if (channel->host_has_ended && channel->caller_has_ended)
        transfer_finished(transfer, CURLE_OK);
    return true;
}

void channel_close(struct channel *channel)
{
    if (channel && channel->readable) {
        event_free(channel->readable);
        event_free(channel->writable);
    }
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    pool_free(&channel->pool);
    drop_opening(channel);
    message_free(&channel->reply);
    evbuffer_free(channel->input);
    free(channel);
}
