/* Private to this folder: the state behind upstream.h. */
#pragma once

#include "upstream/company_proxy.h"
#include "upstream/pool.h"
#include "upstream/roots.h"
#include "upstream/upstream.h"

#include <sys/queue.h>

struct upstream {
    const struct port_set *ports; /* the sandbox's */
    struct company_proxy proxy;
    struct roots roots;
    /* An address is judged only as it is dialled, so a connection kept for one kind must not serve the other. */
    struct pool public_only, any_address;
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
    bool may_be_private, is_proxied, decompress;

    struct evbuffer *body;
    bool body_is_complete, body_was_read;

    struct headers headers;
    size_t head_bytes, head_lines, overrun;

    bool added, cancelled, has_head, reader_is_full, sending_waits, receiving_waits;
    struct error failure; /* the product's own reason, which comes before libcurl's */
    const char *rule;
    char detail[CURL_ERROR_SIZE];
};

/* Sets where and what the handle sends, and with which checks. If it cannot, it fills transfer->failure. */
void transfer_configure(struct transfer *transfer, const struct transfer_request *request);
/* For the pools. */
void transfer_finished(void *owner, CURLcode result);
void transfer_free(struct transfer *transfer);
