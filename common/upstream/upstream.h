/*
 * Every outbound request of llm and net: libcurl on the role's event loop, streaming both ways with back-pressure.
 *
 * When a kept connection closes without a reply, only a GET, HEAD or OPTIONS with no body is sent again. A stream that
 * an HTTP/2 host refused before more than 64 KiB of its body left is tried up to 10 more times, or in HTTP/1.1 if the
 * host asks for it. Beyond either limit the client gets the host's REFUSED_STREAM.
 *
 * A request that has a body, and is no POST, PUT or PATCH, is the last on its HTTP/1.1 connection, so that a host that
 * ignores the body does not read it as another request. A host that answers 2xx before it has read the body gets the
 * rest, unless it closes; the reply ends only then, and so has no Content-Length.
 */
#pragma once

#include "base/secret.h"
#include "manifest/url.h"
#include "role/role.h"

struct upstream;
struct transfer;

/* OpenSSL's own TLS 1.3 suites, with the fastest first. */
#define TLS_CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

/* The `rule` of a transfer that was refused because its host resolves to a non-public address. */
#define TRANSFER_RULE_PRIVATE "net.hosts.private"
/* In a rule's place: an HTTP/2 host has refused the stream unread, so the client may send it again. */
#define TRANSFER_UNREAD "unread"

/*
 * For `prepare`: reads the company proxy from the environment, and gives the sandbox the host's network, the proxy's
 * port, the system's roots and `ca_file` (optional). The caller adds the ports that it will dial to sandbox.ports.
 */
struct upstream *upstream_prepare(struct role *role, const char *ca_file, struct error *error);
/* For `start`. */
MUST_CHECK bool upstream_start(struct upstream *upstream, struct event_base *loop, struct error *error);
/* Without this, `offers_http2` counts for nothing, and none of that code is linked. */
void upstream_allow_http2(struct upstream *upstream);
void upstream_free(struct upstream *upstream);

/* Copied by transfer_start, except `body`. The certificate is verified and no redirect is followed. */
struct transfer_request {
    const char *method;
    const struct url *url;                             /* its scheme, host and port */
    const char *target;                                /* the path and query, sent as they are */
    const struct headers *headers;                     /* Host and the hop-by-hop ones are dropped */
    const char *credential_header, *credential_prefix; /* optional: one more header, whose value ends in `credential` */
    const struct secret *credential;
    struct evbuffer *body;          /* optional and borrowed: drained as it is sent */
    int64_t body_length;            /* or LENGTH_UNKNOWN */
    const char *address;            /* optional: dial this, with no lookup */
    bool may_be_private;            /* whether a non-public address may be dialled */
    bool offers_http2;              /* to the host; over plain http, it is assumed */
    const struct headers *trailers; /* optional and borrowed: sent once the body is complete */
    /* A connection of its own, which carries `body` and the data as they are: at once, or after a reply of 101. */
    enum channel_kind { CHANNEL_NONE, CHANNEL_TCP, CHANNEL_WEBSOCKET, CHANNEL_HTTP2 } channel;
    bool decompress; /* deliver the reply's body decoded, without Content-Encoding and Content-Length */
};

/* Called from the event loop. Any of them may call transfer_cancel. */
struct transfer_events {
    /* `length` is the body's, or LENGTH_UNKNOWN. A TCP channel that has opened gives a bare 200, and
     * so does one for HTTP/2 if the host agrees to it. */
    void (*head)(void *context, int status, const struct headers *headers, int64_t length);
    /* Takes all of the data. Returning false pauses the transfer until transfer_resume; what was read still comes. */
    bool (*data)(void *context, const char *data, size_t length);
    /* `failure` is NULL after a whole reply. `rule` names a rule that refused it, or is NULL. Then it is freed. */
    void (*done)(void *context, const char *failure, const char *rule);
    /* Optional, before `done`. */
    void (*trailers)(void *context, const struct headers *trailers);
    /* For a channel: the host will send no more, but may still be reading. */
    void (*shut)(void *context);
};

struct transfer *transfer_start(struct upstream *upstream, const struct transfer_request *request,
                                const struct transfer_events *events, void *context);
/* More of the body has arrived, or all of it if `body_is_complete`; or the reader has room again.
 * It ends a pause, so do not call it while the reader is still full. */
void transfer_resume(struct transfer *transfer, bool body_is_complete);
/* After transfer_resume: the reader is still full. */
void transfer_hold(struct transfer *transfer);
/* The same for the body alone, which leaves a pause as it is. */
void transfer_feed(struct transfer *transfer, bool body_is_complete);
/* Whether part of the request's body has yet to go to the host. */
bool transfer_is_sending(const struct transfer *transfer);
/* Closes the request, and calls nothing more. Accepts NULL. */
void transfer_cancel(struct transfer *transfer);
