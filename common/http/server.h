/*
 * A streaming HTTP/1.1 server with back-pressure, and limits on headers, connections and idle time.
 *
 * libevent's own buffers whole bodies and accepts conflicting lengths, so requests are parsed by llhttp in strict mode.
 */
#pragma once

#include "http/message.h"
#include "http/stream.h"
#include "tls/mutual.h"

struct server;

/*
 * A request lives until its `release` is called, which happens from the event loop once the reply has ended or the
 * caller has gone. A handler that neither answers nor attaches at once must not keep the pointer.
 */
struct request {
    struct message message;       /* method, headers, length, body, is_complete */
    const char *target;           /* as sent */
    char *path;                   /* the target up to any '?', not decoded */
    enum role_id caller;          /* verified; ROLE_NONE on a server without TLS */
    const char *label;            /* what the caller gave mutual_connect, or NULL */
    const char *tunnel;           /* after server_adopt: its origin; else NULL */
    const char *tunnel_tls_name;  /* inside a tunnel with TLS: the server name that the client asked for, or NULL */
    struct headers reply_headers; /* add to them before the reply starts */
};

typedef void request_handler(struct request *request, void *context);

struct server_options {
    struct event_base *loop;
    int listener;            /* taken over */
    struct mutual *mutual;   /* NULL for plain HTTP */
    request_handler *handle; /* called once the head is read; some or all of the body may be there too */
    /* Optional: a handshake failed or a request was malformed. `claimed` is what the certificate said, if any. */
    void (*on_refusal)(void *context, enum role_id claimed, const char *reason);
    void *context;
    SSL *(*accept)(struct mutual *mutual); /* optional: in place of mutual_accept */
};

struct server *server_new(const struct server_options *options);
/* Closes each of one caller's connections as soon as it is idle. */
void server_dismiss(struct server *server, enum role_id caller);
/*
 * Stops accepting, and calls `done` when no connection is left. Each ends with its next reply, or once it has been idle
 * for LEAVING_SECONDS; with `closes_idle`, as soon as it is idle.
 */
void server_drain(struct server *server, bool closes_idle, void (*done)(void *context));
size_t server_connections(const struct server *server);
void server_free(struct server *server);

/*
 * `progress` (optional) is called when body arrives or completes and when the reply has room again; it must bear
 * being called when nothing changed. Reading stops while LIMIT_QUEUED_BYTES lie undrained in message.body.
 * `release` (optional) is the destructor of `context`, called exactly once. Attaching again replaces all three.
 */
void request_attach(struct request *request, request_handler *progress, void (*release)(void *context), void *context);
/* As request_attach, but `done` is called once, with the whole body in message.body. Over `limit` it answers 413. */
void request_collect(struct request *request, size_t limit, request_handler *done, void (*release)(void *context),
                     void *context);

/* The collected body, once it has passed `shape`. Else it answers 400, and returns NULL. */
json_t *request_json(struct request *request, const struct shape *shape);

/* Whole replies. A body that is still arriving is read and dropped. */
void reply_bytes(struct request *request, int status, const char *type, const void *body, size_t length);
/* Takes over the reference. */
void reply_json(struct request *request, int status, json_t *body);
/* The protocol's error shape, with `x-should-retry: false` on a 4xx. `rule` is optional. */
PRINTF_LIKE(4) void reply_error(struct request *request, int status, const char *rule, const char *format, ...);
json_t *error_json(int status, const char *rule, const char *message);

/* Streamed replies. `length` may be LENGTH_UNKNOWN. The server writes the framing headers. */
void reply_start(struct request *request, int status, int64_t length);
void reply_write(struct request *request, const void *data, size_t length);
/* Whether to stop producing until the next `progress`. */
bool reply_is_full(const struct request *request);
bool reply_has_started(const struct request *request);
void reply_end(struct request *request);
void reply_end_with(struct request *request, const struct headers *trailers);
/* Sends what is queued and closes, so that the caller sees a cut reply and never a clean end. */
void reply_abort(struct request *request);

/*
 * Answers so, and hands the connection to the caller, who calls stream_watch and later stream_free. It still counts
 * as open for server_drain and the connection limit until server_return is called with the same caller.
 */
struct stream *request_take(struct request *request, int status);
struct stream *request_upgrade(struct request *request, const char *protocol);
void server_return(struct server *server, enum role_id caller);
/* Takes it back, as a tunnel to that origin. */
void server_adopt(struct server *server, struct stream *stream, enum role_id caller, const char *label,
                  const char *tunnel);
