#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "upstream/http2.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A few downloads at a time may have this much under way, which a distant host needs to be fast. */
#define WIDE_WINDOW_BYTES (8 * MIB)
#define PIECE_BYTES (64 * KIB)
#define KEPT_BYTES (64 * KIB)
enum { MOST_WIDE_CALLS = 8, MOST_REPEATS = 2, MOST_REFUSALS = 10 };

static nghttp2_nv pair_of(const char *name, size_t length, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, length, strlen(value), NGHTTP2_NV_FLAG_NONE};
}

#define PAIR(name, value) pair_of(name, strlen(name), value)

static bool submit_trailers(const struct http2_call *call)
{
    const struct headers *trailers = call->transfer->sent_trailers;
    if (!trailers || !trailers->count)
        return false;
    AUTO_FREE nghttp2_nv *pairs = allocate(trailers->count * sizeof *pairs);
    for (size_t i = 0; i < trailers->count; i++)
        pairs[i] = PAIR(trailers->items[i].name, trailers->items[i].value);
    return nghttp2_submit_trailer(call->link->session, call->id, pairs, trailers->count) == 0;
}

static int take_body(struct http2_call *call, uint8_t *into, size_t room)
{
    size_t kept = evbuffer_get_length(call->kept);
    if (call->body_sent < kept) {
        size_t length = MIN(room, kept - call->body_sent);
        memcpy(into, evbuffer_pullup(call->kept, -1) + call->body_sent, length);
        return (int)length;
    }
    int length = evbuffer_remove(call->transfer->body, into, room);
    if (length > 0 && call->body_sent + (size_t)length <= KEPT_BYTES && evbuffer_add(call->kept, into, (size_t)length))
        abort();
    return length;
}

static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *into, size_t room, uint32_t *flags,
                         nghttp2_data_source *source, void *link)
{
    (void)session, (void)source;
    struct http2_call *call = http2_link_call(link, id);
    if (!call || call->transfer->cancelled)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    struct transfer *transfer = call->transfer;
    int length = take_body(call, into, room);
    call->body_sent += (size_t)MAX(length, 0);
    if (transfer->body_is_complete && !evbuffer_get_length(transfer->body) &&
        call->body_sent >= evbuffer_get_length(call->kept))
        *flags |= NGHTTP2_DATA_FLAG_EOF | (submit_trailers(call) ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    else if (!length)
        return NGHTTP2_ERR_DEFERRED;
    return length;
}

/* The lines are those for libcurl, to which "Name:" removes a header and "Name;" is an empty one. */
static void submit(struct http2_call *call)
{
    const struct transfer *transfer = call->transfer;
    AUTO_FREE char *origin = url_origin(&call->url), *length = text_format("%" PRId64, call->body_length);
    size_t count = 0, most = 6;
    for (const struct curl_slist *line = transfer->sent_headers; line; line = line->next)
        most++;
    AUTO_FREE nghttp2_nv *pairs = allocate(most * sizeof *pairs);
    pairs[count++] = PAIR(":method", call->method);
    pairs[count++] = PAIR(":scheme", call->url.is_https ? "https" : "http");
    pairs[count++] = PAIR(":authority", strrchr(origin, '/') + 1);
    pairs[count++] = PAIR(":path", call->target);
    pairs[count++] = PAIR("te", "trailers");
    if (transfer->body && call->body_length != LENGTH_UNKNOWN)
        pairs[count++] = PAIR("content-length", length);
    for (const struct curl_slist *line = transfer->sent_headers; line; line = line->next) {
        const char *colon = line->data + strcspn(line->data, ":;");
        if (text_equal(colon, ":") || text_starts(line->data, "Connection:"))
            continue;
        pairs[count] = pair_of(line->data, (size_t)(colon - line->data), colon + 1 + strspn(colon + 1, " "));
        /* Compressed against the client's own headers, a credential could be guessed from the lengths. */
        if (line == transfer->credential_line)
            pairs[count].flags = NGHTTP2_NV_FLAG_NO_INDEX;
        count++;
    }
    nghttp2_data_provider body = {.read_callback = read_body};
    int32_t id = nghttp2_submit_request(call->link->session, NULL, pairs, count, transfer->body ? &body : NULL, NULL);
    call->id = MAX(id, 0);
    call->is_closed = id < 0;
    call->error_code = NGHTTP2_REFUSED_STREAM;
}

static void deliver(struct http2_call *call)
{
    struct transfer *transfer = call->transfer;
    struct upstream *upstream = transfer->upstream;
    if (call->head_is_whole && !transfer->has_head) {
        const char *declared = headers_get(&call->head, "content-length");
        uint64_t length;
        bool is_known = declared && text_to_number(declared, INT64_MAX, &length);
        transfer->has_head = true;
        transfer_head(transfer, call->status, &call->head, is_known ? (int64_t)length : LENGTH_UNKNOWN);
    }
    size_t delivered = 0;
    for (size_t length; !transfer->cancelled && !transfer->reader_is_full &&
                        (length = MIN(evbuffer_get_contiguous_space(call->received), PIECE_BYTES));
         delivered += length) {
        const char *data = (const char *)evbuffer_pullup(call->received, (ssize_t)length);
        transfer->reader_is_full = !transfer->events.data(transfer->context, data, length);
        evbuffer_drain(call->received, length);
    }
    if (!delivered || call->is_closed)
        return;
    nghttp2_session_consume_stream(call->link->session, call->id, delivered);
    call->delivered += delivered;
    if (call->delivered > HTTP2_WINDOW_BYTES && !call->is_wide && upstream->wide_calls < MOST_WIDE_CALLS) {
        call->is_wide = true;
        upstream->wide_calls++;
        nghttp2_session_set_local_window_size(call->link->session, NGHTTP2_FLAG_NONE, call->id, WIDE_WINDOW_BYTES);
    }
}

static bool can_start_again(const struct http2_call *call)
{
    return !call->status && call->body_sent <= evbuffer_get_length(call->kept);
}

static bool needs_old_protocol(const struct http2_call *call)
{
    bool is_required = call->is_closed && call->error_code == NGHTTP2_HTTP_1_1_REQUIRED;
    return call->link->state == LINK_OLD_HOST || (is_required && can_start_again(call));
}

static bool may_repeat(const struct http2_call *call, bool was_refused)
{
    return call->link->session && call->attempts < (was_refused ? MOST_REFUSALS : MOST_REPEATS) &&
           can_start_again(call) && (was_refused || !call->id || (!call->is_closed && call->transfer->is_repeatable));
}

static void end_early(struct http2_call *call)
{
    struct transfer *transfer = call->transfer;
    /* A host that refuses a stream promises that it has not acted on it. */
    bool was_refused = call->is_closed && call->error_code == NGHTTP2_REFUSED_STREAM && !call->status;
    if (may_repeat(call, was_refused)) {
        http2_link_leave(call);
        call->id = 0;
        call->body_sent = 0;
        call->is_closed = false;
        call->attempts++;
        return event_active(transfer->wake, EV_TIMEOUT, 0);
    }
    if (!*transfer->failure.text && call->is_closed)
        error_set(&transfer->failure, "%s reset the request (%s); it was not sent again", transfer->host,
                  nghttp2_http2_strerror(call->error_code));
    else if (!*transfer->failure.text)
        transfer->failure = call->link->failure;
    transfer->rule = was_refused ? TRANSFER_UNREAD : call->link->rule;
    transfer_finished(transfer, CURLE_COULDNT_CONNECT);
}

/* A host that says yes and leaves the stream open may still be reading. gRPC's status ends the call both ways. */
static bool owes_body(const struct http2_call *call)
{
    const char *type = headers_get(&call->head, "content-type");
    return call->status < 300 && call->transfer->body && !(type && strcasestr(type, "/grpc"));
}

static void call_free(struct http2_call *call)
{
    http2_link_leave(call);
    call->transfer->upstream->wide_calls -= call->is_wide;
    call->transfer->call = NULL;
    headers_free(&call->head);
    evbuffer_free(call->received);
    evbuffer_free(call->kept);
    free(call->method);
    free(call->target);
    free(call->address);
    free(call->place);
    free(call);
}

static bool call_run(struct http2_call *call)
{
    struct transfer *transfer = call->transfer;
    if (call->link && !call->id && call->link->state == LINK_OPEN && call->link->call_count > call->link->most_calls)
        http2_link_leave(call);
    if (!call->link)
        http2_link_join(call);
    struct http2_link *link = call->link;
    if (needs_old_protocol(call)) {
        if (transfer->body && evbuffer_prepend_buffer(transfer->body, call->kept) < 0)
            abort();
        call_free(call);
        return false;
    }
    bool is_open = link->state == LINK_OPEN;
    if (is_open && !call->id && (link->has_settings || nghttp2_session_get_next_stream_id(link->session) == 1))
        submit(call);
    else if (is_open && call->id && transfer->body)
        nghttp2_session_resume_data(link->session, call->id);
    deliver(call);
    http2_link_wake(link);
    if (transfer->cancelled || evbuffer_get_length(call->received))
        return true;
    bool is_over = call->is_closed || link->state == LINK_CLOSED;
    if (call->has_ended && (is_over || !owes_body(call)))
        transfer_finished(transfer, CURLE_OK);
    else if (is_over)
        end_early(call);
    return true;
}

/* An address is judged only as it is dialled, so all that bears on that is part of the place. So is the network. */
static struct http2_call *call_new(struct transfer *transfer, const struct transfer_request *request)
{
    AUTO_FREE char *origin = url_origin(request->url);
    struct http2_call *call = allocate(sizeof *call);
    *call = (struct http2_call){.transfer = transfer,
                                .url = *request->url,
                                .method = text_copy(request->method),
                                .target = text_copy(request->target),
                                .address = request->address ? text_copy(request->address) : NULL,
                                .place = text_format("%s %d %s %" PRId64, origin, transfer->may_be_private,
                                                     request->address ? request->address : "",
                                                     transfer->upstream->network.changed_ms),
                                .body_length = request->body_length,
                                .kept = must(evbuffer_new()),
                                .received = must(evbuffer_new())};
    return call;
}

void upstream_allow_http2(struct upstream *upstream)
{
    static const struct http2_hooks hooks = {call_new, call_run, call_free, http2_links_free};
    upstream->http2 = &hooks;
}
