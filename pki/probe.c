#include "pki/probe.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"

#include <poll.h>
#include <string.h>

#define HELLO "GET /v0/hello HTTP/1.1\r\nHost: sharness\r\nConnection: close\r\n\r\n"
#define REPLY_START "HTTP/"

static SSL *new_connection(const struct credential *own, int version)
{
    AUTO(SSL_CTX) *context = must(SSL_CTX_new(TLS_method()));
    if (!SSL_CTX_set_min_proto_version(context, version) || !SSL_CTX_set_max_proto_version(context, version) ||
        !SSL_CTX_set1_groups_list(context, "X25519:P-256") ||
        (own && (!SSL_CTX_use_certificate(context, own->certificate) || !SSL_CTX_use_PrivateKey(context, own->key))))
        abort();
    return must(SSL_new(context));
}

static struct sighting sighted(enum outcome outcome, const char *detail)
{
    struct sighting sighting = {outcome};
    error_set(&sighting.detail, "%s", detail);
    return sighting;
}

static void wait_for(struct event_base *loop, struct stream *stream, bool (*is_settled)(const struct stream *))
{
    stream_deadline(stream, LIMIT_HANDSHAKE_SECONDS);
    while (!is_settled(stream) && !stream_has_ended(stream))
        event_base_loop(loop, EVLOOP_ONCE);
}

/* Silence is not a refusal, and neither is an address where nothing listens. */
static struct sighting judge_failure(const struct stream *stream)
{
    const char *failure = stream_failure(stream) ? stream_failure(stream) : "the connection was closed";
    static const int unreached[] = {ECONNREFUSED, EHOSTUNREACH, ENETUNREACH, ETIMEDOUT};
    bool was_heard = !text_equal(failure, "timed out");
    for (size_t i = 0; i < COUNT(unreached); i++)
        was_heard &= !text_equal(failure, strerror(unreached[i]));
    return sighted(was_heard ? REFUSED : NO_ANSWER, failure);
}

static bool has_reply(const struct stream *stream)
{
    return evbuffer_get_length(stream_input(stream)) >= strlen(REPLY_START);
}

/* A TLS 1.3 client's handshake ends before the server has judged it, so only the server's next move tells. */
static struct sighting judge_call(const struct stream *stream)
{
    struct evbuffer *input = stream_input(stream);
    if (stream_tls(stream) && (evbuffer_get_length(input) || !stream_failure(stream)))
        return sighted(ACCEPTED, "the server finished the handshake");
    if (!has_reply(stream))
        return judge_failure(stream);
    return evbuffer_search(input, REPLY_START, strlen(REPLY_START), NULL).pos == 0
               ? sighted(ACCEPTED, "the server answered in plain text")
               : sighted(REFUSED, "the server did not answer in HTTP");
}

struct sighting probe_call(struct event_base *loop, const struct endpoint *endpoint, const struct credential *own,
                           enum wire wire, X509 **server)
{
    struct sighting sighting = {0};
    int fd = socket_connect(endpoint, &sighting.detail);
    if (fd < 0)
        return sighting;
    SSL *tls = wire == WIRE_PLAIN ? NULL : new_connection(own, wire == WIRE_TLS_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
    if (tls)
        SSL_set_connect_state(tls);
    struct stream *stream = stream_new(loop, fd, tls);
    evbuffer_add(stream_output(stream), HELLO, strlen(HELLO));
    wait_for(loop, stream, has_reply);
    sighting = judge_call(stream);
    if (server && tls)
        *server = SSL_get1_peer_certificate(tls);
    stream_free(stream);
    return sighting;
}

struct sighting probe_serve(struct event_base *loop, int listener, const struct credential *own)
{
    poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, LIMIT_HANDSHAKE_SECONDS * 1000);
    int fd = socket_accept(listener);
    if (fd < 0)
        return sighted(NO_ANSWER, "the caller did not connect");
    SSL *tls = new_connection(own, TLS1_3_VERSION);
    SSL_set_accept_state(tls);
    struct stream *stream = stream_new(loop, fd, tls);
    wait_for(loop, stream, stream_is_ready);
    struct sighting sighting =
        stream_is_ready(stream) ? sighted(ACCEPTED, "the caller finished the handshake") : judge_failure(stream);
    stream_free(stream);
    return sighting;
}
