/* The one way out, for proxy requests and /v0/fetch alike: decide, add the credential, send, scrub the reply, log. */
#pragma once

#include "net/refusal.h"

struct forward;

/* Where the reply goes. Refusals and failures are answered on the request without it. */
struct reply_sink {
    /* Optional: a reason to withhold a reply, which is refused under net.redirect. */
    const char *(*vet)(void *context, int status, const struct headers *headers);
    void (*head)(void *context, int status, const struct headers *headers, int64_t length);
    /* Returning false pauses until forward_resume. */
    bool (*data)(void *context, const char *data, size_t length);
    void (*end)(void *context);
};

/* All of it is copied, except `body`. */
struct outbound {
    struct host_query query;
    const struct headers *headers;
    struct evbuffer *body; /* optional and borrowed */
    int64_t body_length;
    bool decompress;
};

/* NULL if it was refused, which is answered and logged. Else the caller frees it when the request is released. */
struct forward *forward_start(struct role *role, struct request *request, const struct outbound *outbound,
                              const struct reply_sink *sink, void *context);
/* More of the body has arrived, or the sink has room again. */
void forward_resume(struct forward *forward, bool body_is_complete);
/* Accepts NULL. */
void forward_free(struct forward *forward);
/* After an amendment: ends each request that the rules no longer allow. */
void forwards_reconsider(struct role *role);
