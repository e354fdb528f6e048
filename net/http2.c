#include "base/bounds.h"
#include "base/memory.h"
#include "http/field.h"
#include "net/http2_state.h"

#define LIMIT_SENT_HEAD_BYTES (512 * KIB)
/* nghttp2 reopens a window once half is used, and a question needs the start of a body before any of it is used. */
#define STREAM_WINDOW_BYTES (2 * LIMIT_QUEUED_BYTES)
#define CONNECTION_WINDOW_BYTES (16 * MIB)

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (((struct net *)http2->tunnel->role->context)->stream_count >= LIMIT_STREAMS)
        return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id,
                                                http2_stream_new(http2, frame->hd.stream_id));
}

/* nghttp2 has checked the name and the value, and ended each with a NUL. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name, size_t name_length,
                     const uint8_t *value, size_t value_length, uint8_t flags, void *context)
{
    (void)name_length, (void)value_length, (void)flags, (void)context;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    AUTO_FREE char *text = field_without_blanks((const char *)value);
    if (!stream || http2_stream_add_header(stream, (const char *)name, text))
        return 0;
    nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_ENHANCE_YOUR_CALM);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Else it would drop the header and go on. */
static int on_invalid_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                             size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                             void *context)
{
    (void)name, (void)name_length, (void)value, (void)value_length, (void)flags, (void)context;
    nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_PROTOCOL_ERROR);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)context;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    stream->body_is_complete = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (stream->state == HTTP2_HEAD && frame->hd.type == NGHTTP2_HEADERS &&
        frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        stream->state = HTTP2_READY;
        stream->has_body = !stream->body_is_complete;
    }
    return 0;
}

/* Only a stream's own window waits for the host, so that a slow one does not hold up the others. */
static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t length,
                   void *context)
{
    (void)flags, (void)context;
    struct http2_stream *stream = stream_of(session, id);
    if (stream && evbuffer_add(stream->body, data, length) < 0)
        abort();
    return nghttp2_session_consume_connection(session, length);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    (void)code;
    struct http2 *http2 = context;
    struct http2_stream *stream = stream_of(session, id);
    if (stream && stream->status)
        http2->resets -= http2->resets > 0;
    else
        http2->resets++;
    if (stream && stream->state == HTTP2_SERVING)
        stream->state = HTTP2_CLOSED;
    else if (stream)
        http2_stream_free(stream);
    return http2->resets > LIMIT_RESETS ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static void http2_free(void *context)
{
    struct http2 *http2 = context;
    for (struct http2_stream *at = TAILQ_FIRST(&http2->streams), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        http2_stream_free(at);
    }
    nghttp2_session_del(http2->session);
    free(http2);
}

/* A client that does not read is not read from, since many of its frames call for an answer. */
static const char *receive(struct http2 *http2)
{
    struct evbuffer *input = stream_input(http2->tunnel->stream);
    while (evbuffer_get_length(input) && !stream_is_full(http2->tunnel->stream)) {
        struct evbuffer_iovec part;
        evbuffer_peek(input, 1, NULL, &part, 1);
        ssize_t used = nghttp2_session_mem_recv(http2->session, part.iov_base, part.iov_len);
        if (used < 0)
            return http2->resets > LIMIT_RESETS ? "it reset too many streams" : nghttp2_strerror((int)used);
        evbuffer_drain(input, part.iov_len);
    }
    return NULL;
}

static bool send_frames(struct http2 *http2)
{
    const uint8_t *data;
    for (ssize_t length; !stream_is_full(http2->tunnel->stream);) {
        if ((length = nghttp2_session_mem_send(http2->session, &data)) <= 0)
            return length == 0;
        if (evbuffer_add(stream_output(http2->tunnel->stream), data, (size_t)length) < 0)
            abort();
    }
    return true;
}

static void advance_streams(struct http2 *http2)
{
    for (struct http2_stream *at = TAILQ_FIRST(&http2->streams), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        if (at->state == HTTP2_CLOSED)
            http2_stream_free(at);
        else
            http2_stream_advance(at);
    }
}

static void end(struct http2 *http2, const char *problem)
{
    struct tunnel *tunnel = http2->tunnel;
    if (problem) {
        refusal_log(tunnel->role, refusal_of(400, "net.protocol", "the client broke the rules of HTTP/2: %s", problem),
                    request_details(tunnel->role, &tunnel->query));
        nghttp2_session_terminate_session(http2->session, NGHTTP2_ENHANCE_YOUR_CALM);
        http2->resets = 0;
        send_frames(http2);
    }
    tunnel->release = NULL;
    http2_free(http2);
    tunnel_linger(tunnel);
}

static void advance(struct tunnel *tunnel)
{
    struct http2 *http2 = tunnel->content;
    nghttp2_session *session = http2->session;
    if (stream_has_ended(tunnel->stream))
        return tunnel_close(tunnel);
    /* This kind of GOAWAY refuses no stream that is already on its way. */
    if (tunnel->role->draining && !http2->is_leaving)
        nghttp2_submit_shutdown_notice(session);
    http2->is_leaving = tunnel->role->draining;
    const char *problem = receive(http2);
    if (problem)
        return end(http2, problem);
    /* Sending makes room in the streams, and closes some. What they then have to say brings another turn. */
    bool was_sent = send_frames(http2);
    advance_streams(http2);
    if (!was_sent || (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session)))
        return end(http2, NULL);
    bool is_idle = TAILQ_EMPTY(&http2->streams) || stream_is_full(tunnel->stream);
    bool is_done = http2->is_leaving && TAILQ_EMPTY(&http2->streams) && !stream_unsent(tunnel->stream);
    stream_deadline(tunnel->stream, is_done ? LEAVING_SECONDS : is_idle ? LIMIT_IDLE_SECONDS : 0);
}

static nghttp2_session *session_new(struct http2 *http2)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    nghttp2_session *session;
    if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
        abort();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, LIMIT_SENT_HEAD_BYTES);
    if (nghttp2_session_server_new2(&session, callbacks, http2, options))
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return session;
}

void http2_serve(struct tunnel *tunnel)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, LIMIT_STREAMS_PER_CONNECTION},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, LIMIT_HEADER_BYTES},
    };
    struct http2 *http2 = allocate(sizeof *http2);
    *http2 = (struct http2){tunnel, session_new(http2)};
    TAILQ_INIT(&http2->streams);
    if (nghttp2_submit_settings(http2->session, NGHTTP2_FLAG_NONE, settings, COUNT(settings)) ||
        nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES))
        abort();
    tunnel->content = http2;
    tunnel->release = http2_free;
    tunnel->advance = advance;
    stream_wake(tunnel->stream);
}
