/* A transfer's life: libcurl's callbacks, back-pressure both ways, and its end. */
#include "upstream/transfer.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "http/outcome.h"

#include <string.h>
#include <strings.h>

#define LIMIT_REPLY_HEAD_BYTES (256 * KIB)
#define LIMIT_REPLY_HEAD_LINES 1000    /* headers are compared in pairs, on the loop that serves every caller */
#define LIMIT_OVERRUN_BYTES (64 * MIB) /* what one turn of reads may decompress to once the reader is full */

static size_t send_body(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    if (transfer->cancelled)
        return CURL_READFUNC_ABORT;
    int length = evbuffer_remove(transfer->body, data, size * count);
    if (length > 0 || transfer->body_is_complete)
        return length < 0 ? CURL_READFUNC_ABORT : (size_t)length;
    transfer->sending_waits = true;
    return CURL_READFUNC_PAUSE;
}

/* libcurl sends trailers only after a chunked body. */
static int send_trailers(struct curl_slist **lines, void *context)
{
    const struct headers *trailers = ((struct transfer *)context)->sent_trailers;
    for (size_t i = 0; trailers && i < trailers->count; i++) {
        AUTO_FREE char *line = text_format("%s: %s", trailers->items[i].name, trailers->items[i].value);
        *lines = must(curl_slist_append(*lines, line));
    }
    return CURL_TRAILERFUNC_OK;
}

static bool may_send_again(struct transfer *transfer)
{
    return transfer->is_repeatable ||
           fail(&transfer->failure, "%s closed the connection without a reply; the request was not sent again",
                transfer->host);
}

/* libcurl starts again when a kept connection closes without a reply, though the host may have acted on the request. */
static int before_request(void *context, char *address, char *own_address, int port, int own_port)
{
    (void)address, (void)port, (void)own_port;
    struct transfer *transfer = context;
    list_add_once(&transfer->upstream->network.own_addresses, own_address);
    bool is_repeat = transfer->was_sent;
    transfer->was_sent = true;
    return is_repeat && !may_send_again(transfer) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static int rewind_body(void *transfer, curl_off_t offset, int origin)
{
    (void)offset, (void)origin;
    return may_send_again(transfer) ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static bool read_length(struct transfer *transfer, int64_t *length)
{
    const struct headers *headers = &transfer->headers;
    const char *coding = headers_get(headers, "transfer-encoding"), *declared = headers_get(headers, "content-length");
    *length = LENGTH_UNKNOWN;
    if (coding)
        return strcasecmp(coding, "chunked") == 0 && headers_count(headers, "transfer-encoding") == 1;
    for (size_t i = 0; i < headers->count; i++)
        if (strcasecmp(headers->items[i].name, "content-length") == 0 && !text_equal(headers->items[i].value, declared))
            return false;
    uint64_t number;
    if (declared && !text_to_number(declared, INT64_MAX, &number))
        return false;
    *length = declared ? (int64_t)number : LENGTH_UNKNOWN;
    return true;
}

void transfer_head(struct transfer *transfer, int status, const struct headers *headers, int64_t length)
{
    if (transfer->kind != CHANNEL_HTTP2)
        outcome_of_attempt(OUTSIDE, transfer->start_ms, outcome_of_status(status));
    transfer->events.head(transfer->context, status, headers, length);
}

static bool end_head(struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 100 && status < 200 && status != 101) {
        headers_free(&transfer->headers);
        return true;
    }
    int64_t length;
    if (status < 200 || !read_length(transfer, &length))
        return fail(&transfer->failure, "the reply of %s has a bad status or conflicting lengths", transfer->host);
    if (transfer->decompress && headers_get(&transfer->headers, "content-encoding")) {
        headers_remove(&transfer->headers, "content-encoding");
        headers_remove(&transfer->headers, "content-length");
        length = LENGTH_UNKNOWN;
    }
    transfer->has_head = true;
    transfer_head(transfer, (int)status, &transfer->headers, length);
    headers_free(&transfer->headers);
    return !transfer->ends_at_head;
}

static void add_header(struct headers *headers, char *line)
{
    if (strchr(" \t", *line) && headers->count) { /* a folded line continues the one before */
        struct header *last = &headers->items[headers->count - 1];
        AUTO_FREE char *start = last->value;
        last->value = text_format("%s %s", start, line + strspn(line, " \t"));
        return;
    }
    char *value = line;
    strsep(&value, ":");
    if (value && header_is_valid(line, value))
        headers_add(headers, line, value + strspn(value, " \t"));
}

bool transfer_count_header(struct transfer *transfer, size_t length)
{
    if ((transfer->head_bytes += length) > LIMIT_REPLY_HEAD_BYTES || ++transfer->head_lines > LIMIT_REPLY_HEAD_LINES)
        return fail(&transfer->failure, "the reply of %s has more than 256 KiB or 1,000 lines of headers",
                    transfer->host);
    return true;
}

static size_t receive_header(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = size * count;
    if (transfer->cancelled)
        return 0;
    if (!transfer_count_header(transfer, length))
        return 0;
    if (length && (*data == '\r' || *data == '\n'))
        return transfer->has_head || end_head(transfer) ? length : 0;
    size_t end = length;
    while (end && strchr(" \t\r\n", data[end - 1]))
        end--;
    AUTO_FREE char *line = text_slice(data, end);
    add_header(&transfer->headers, line);
    return length;
}

/*
 * The pause comes afterwards, from on_wake. Asked for in here, libcurl would keep the data itself, and version 8.5 then
 * reads on without bound and loses the end of some replies.
 */
static size_t receive_body(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = size * count;
    if (transfer->cancelled || !transfer->has_head || !length)
        return 0;
    transfer->overrun = transfer->reader_is_full ? transfer->overrun + length : 0;
    if (transfer->overrun > LIMIT_OVERRUN_BYTES)
        return fail(&transfer->failure, "the reply of %s expands to over 64 MiB at once", transfer->host);
    transfer->reader_is_full = !transfer->events.data(transfer->context, data, length);
    transfer->pool->expects_more = length >= CURL_MAX_WRITE_SIZE / 2 && !transfer->reader_is_full;
    if (transfer->reader_is_full)
        event_active(transfer->wake, EV_TIMEOUT, 0);
    return length;
}

void transfer_free(struct transfer *transfer)
{
    if (transfer->call)
        transfer->upstream->http2->free(transfer->call);
    channel_close(transfer->channel);
    if (transfer->added)
        curl_multi_remove_handle(transfer->pool->multi, transfer->handle);
    curl_easy_cleanup(transfer->handle);
    channel_free(transfer->channel);
    curl_slist_free_all(transfer->sent_headers);
    curl_slist_free_all(transfer->pinned);
    headers_free(&transfer->headers);
    event_free(transfer->wake);
    LIST_REMOVE(transfer, link);
    free(transfer->host);
    free(transfer);
}

static void explain(struct transfer *transfer, CURLcode result)
{
    /* One of a name's addresses may have been refused and another dialled. */
    if (transfer->rule && result != CURLE_COULDNT_CONNECT) {
        transfer->rule = NULL;
        *transfer->failure.text = '\0';
    }
    if (*transfer->failure.text)
        return;
    const char *detail = result == CURLE_OK  ? "it closed the connection before its reply was whole"
                         : *transfer->detail ? transfer->detail
                                             : curl_easy_strerror(result);
    error_set(&transfer->failure, "the request to %s%s failed: %s", transfer->host,
              transfer->is_proxied ? " through the company proxy" : "", detail);
}

/* Not what a rule refused or the caller gave up, nor a tunnel's end. Of an HTTP/2 connection, only the calls count. */
static void count_failure(const struct transfer *transfer)
{
    if (transfer->cancelled || transfer->rule || transfer->kind == CHANNEL_HTTP2)
        return;
    if (!transfer->has_head)
        outcome_of_attempt(OUTSIDE, transfer->start_ms, OUTCOME_UNREACHABLE);
    else if (transfer->kind == CHANNEL_NONE)
        outcome_cut(OUTSIDE);
}

void transfer_finished(void *owner, CURLcode result)
{
    struct transfer *transfer = owner;
    if (transfer->channel && result == CURLE_OK && !transfer->has_head)
        return channel_open(transfer);
    bool is_whole = (result == CURLE_OK || transfer->ends_at_head) && transfer->has_head;
    if (!is_whole) {
        explain(transfer, result);
        count_failure(transfer);
    }
    if (is_whole && !transfer->cancelled && transfer->headers.count && transfer->events.trailers)
        transfer->events.trailers(transfer->context, &transfer->headers);
    if (!transfer->cancelled)
        transfer->events.done(transfer->context, is_whole ? NULL : transfer->failure.text,
                              is_whole ? NULL : transfer->rule);
    transfer->cancelled = true;
    /* A channel's pool goes with it, and may be the caller. */
    if (transfer->channel)
        event_active(transfer->wake, EV_TIMEOUT, 0);
    else
        transfer_free(transfer);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct transfer *transfer = context;
    if (transfer->cancelled)
        return transfer_free(transfer);
    if (transfer->channel && channel_run(transfer))
        return;
    if (transfer->call && !*transfer->failure.text && transfer->upstream->http2->run(transfer->call))
        return;
    if (!transfer->added) {
        if (*transfer->failure.text || curl_multi_add_handle(transfer->pool->multi, transfer->handle) != CURLM_OK)
            return transfer_finished(transfer, CURLE_FAILED_INIT);
        transfer->added = true;
    } else if (transfer->sending_waits || transfer->receiving_waits != transfer->reader_is_full) {
        transfer->sending_waits = false;
        transfer->receiving_waits = transfer->reader_is_full;
        CURLcode result = curl_easy_pause(transfer->handle, transfer->reader_is_full ? CURLPAUSE_RECV : CURLPAUSE_CONT);
        if (result != CURLE_OK)
            return transfer_finished(transfer, result);
    }
    pool_run(transfer->pool);
}

struct transfer *transfer_start(struct upstream *upstream, const struct transfer_request *request,
                                const struct transfer_events *events, void *context)
{
    bool may_be_private = request->may_be_private || request->address;
    struct transfer *transfer = allocate(sizeof *transfer);
    *transfer = (struct transfer){.upstream = upstream,
                                  .pool = may_be_private ? &upstream->any_address : &upstream->public_only,
                                  .events = *events,
                                  .context = context,
                                  .handle = must(curl_easy_init()),
                                  .may_be_private = may_be_private,
                                  .decompress = request->decompress,
                                  .body = request->body,
                                  .start_ms = clock_ms(),
                                  .kind = request->channel,
                                  .sent_trailers = request->trailers};
    LIST_INSERT_HEAD(&upstream->transfers, transfer, link);
    CURL *handle = transfer->handle;
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, before_request);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_TRAILERFUNCTION, send_trailers);
    curl_easy_setopt(handle, CURLOPT_TRAILERDATA, transfer);
    transfer_configure(transfer, request);
    if (request->channel)
        channel_prepare(transfer, request, transfer->pool->loop);
    if (request->offers_http2 && upstream->http2 && !request->decompress)
        transfer->call = upstream->http2->start(transfer, request);
    transfer->wake = must(evtimer_new(transfer->pool->loop, on_wake, transfer));
    event_active(transfer->wake, EV_TIMEOUT, 0);
    return transfer;
}

void transfer_resume(struct transfer *transfer, bool body_is_complete)
{
    transfer_feed(transfer, body_is_complete);
    bool was_full = transfer->reader_is_full;
    transfer->reader_is_full = false;
    if (transfer->receiving_waits || transfer->channel || (transfer->call && was_full))
        event_active(transfer->wake, EV_TIMEOUT, 0);
}

void transfer_hold(struct transfer *transfer)
{
    transfer->reader_is_full = true;
}

void transfer_feed(struct transfer *transfer, bool body_is_complete)
{
    bool has_news =
        transfer->body && (evbuffer_get_length(transfer->body) || body_is_complete > transfer->body_is_complete);
    transfer->body_is_complete |= body_is_complete;
    if (transfer->sending_waits || (transfer->call && has_news))
        event_active(transfer->wake, EV_TIMEOUT, 0);
}

bool transfer_is_sending(const struct transfer *transfer)
{
    return transfer->body && (!transfer->body_is_complete || evbuffer_get_length(transfer->body));
}

void transfer_cancel(struct transfer *transfer)
{
    if (!transfer)
        return;
    transfer->cancelled = true;
    event_active(transfer->wake, EV_TIMEOUT, 0);
}
