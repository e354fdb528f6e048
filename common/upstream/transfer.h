/* Private to this folder: the state behind upstream.h. */
#pragma once

#include "upstream/company_proxy.h"
#include "upstream/network.h"
#include "upstream/pool.h"
#include "upstream/roots.h"
#include "upstream/upstream.h"

#include <sys/queue.h>

struct http2_hooks {
    struct http2_call *(*start)(struct transfer *transfer, const struct transfer_request *request);
    /* False, with the call freed, if the host speaks only HTTP/1.1. */
    bool (*run)(struct http2_call *call);
    void (*free)(struct http2_call *call);
    void (*stop)(struct upstream *upstream);
};

struct upstream {
    const struct port_set *ports; /* the sandbox's */
    struct company_proxy proxy;
    struct roots roots;
    struct network network;
    /* An address is judged only as it is dialled, so a connection kept for one kind must not serve the other. */
    struct pool public_only, any_address;
    const struct http2_hooks *http2; /* optional */
    LIST_HEAD(, http2_link) links;
    size_t wide_calls;
    LIST_HEAD(, transfer) transfers;
};

struct transfer {
    LIST_ENTRY(transfer) link;
    struct upstream *upstream;
    struct pool *pool;
    struct transfer_events events;
    void *context;
    struct event *wake; /* libcurl cannot be entered from its own callbacks, so every call to it waits for this */

    CURL *handle;
    struct curl_slist *sent_headers, *pinned;
    char *host;
    bool may_be_private, is_proxied, proxy_has_tls, decompress;

    struct evbuffer *body;
    bool body_is_complete, is_repeatable, was_sent, ends_at_head;

    const struct headers *sent_trailers;
    const struct curl_slist *credential_line; /* among sent_headers */
    struct channel *channel;
    struct http2_call *call;

    struct headers headers; /* after the head, the trailers */
    size_t head_bytes, head_lines, overrun;

    int64_t start_ms;
    enum channel_kind kind;
    bool added, cancelled, has_head, reader_is_full, sending_waits, receiving_waits;
    struct error failure; /* the product's own reason, which comes before libcurl's */
    const char *rule;
    char detail[CURL_ERROR_SIZE];
};

/* Sets where and what the handle sends, and with which checks. If it cannot, it fills transfer->failure. */
void transfer_configure(struct transfer *transfer, const struct transfer_request *request);
/* False past the limits of a reply's headers, with transfer->failure set. */
bool transfer_count_header(struct transfer *transfer, size_t length);
/* Delivers the reply's head. */
void transfer_head(struct transfer *transfer, int status, const struct headers *headers, int64_t length);
/* For the pools. */
void transfer_finished(void *owner, CURLcode result);
void transfer_free(struct transfer *transfer);

/* For libraries that copy a credential. */
void free_wiped(void *memory);
void *reallocate_wiped(void *memory, size_t size);

/* channel.c. It gives the transfer a pool of its own, so that no other transfer can reuse or close its connection. */
void channel_prepare(struct transfer *transfer, const struct transfer_request *request, struct event_base *loop);
/* libcurl has connected. */
void channel_open(struct transfer *transfer);
/* Moves what can be moved. False until it is open. */
bool channel_run(struct transfer *transfer);
/* Before the handle leaves the pool, and after. Both accept NULL. */
void channel_close(struct channel *channel);
void channel_free(struct channel *channel);
