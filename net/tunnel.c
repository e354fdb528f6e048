/*
 * CONNECT does not say what the tunnel will carry, so a tcp row does, and else its first bytes. Clients hide the body
 * of a refused CONNECT, so a tunnel opens to any host and refusals come inside it. That looks nothing up and dials
 * nothing.
 */
#include "net/tunnel.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/http2.h"
#include "net/intercept.h"
#include "net/pipe.h"
#include "net/protocols.h"

#include <arpa/inet.h>
#include <string.h>

/* After this, the client is taken to be waiting for the host to speak first. */
static const struct timeval silence = {.tv_sec = 2};

void tunnel_start_tls(struct tunnel *tunnel, SSL *tls)
{
    tunnel->query.url.is_https = true;
    tunnel->was_silent = false;
    evtimer_add(tunnel->silence, &silence);
    stream_start_tls(tunnel->stream, tls);
}

static void on_change(void *context)
{
    struct tunnel *tunnel = context;
    tunnel->advance(tunnel);
}

static void on_silence(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct tunnel *tunnel = context;
    tunnel->was_silent = true;
    stream_wake(tunnel->stream);
}

struct tunnel *tunnel_take(struct role *role, struct request *request, int status)
{
    struct tunnel *tunnel = allocate(sizeof *tunnel);
    *tunnel = (struct tunnel){.role = role,
                              .query = request_query(request, "CONNECT"),
                              .label = request->label ? text_copy(request->label) : NULL,
                              .silence = must(evtimer_new(role->loop, on_silence, tunnel))};
    if (tunnel->query.profile)
        tunnel->query.profile = tunnel->label;
    tunnel->stream = request_take(request, status);
    LIST_INSERT_HEAD(&((struct net *)role->context)->tunnels, tunnel, link);
    evtimer_add(tunnel->silence, &silence);
    stream_watch(tunnel->stream, on_change, tunnel);
    return tunnel;
}

void tunnel_close(struct tunnel *tunnel)
{
    LIST_REMOVE(tunnel, link);
    if (tunnel->release)
        tunnel->release(tunnel->content);
    if (tunnel->stream && tunnel->role->server)
        server_return(tunnel->role->server, tunnel->query.caller);
    stream_free(tunnel->stream);
    event_free(tunnel->silence);
    free(tunnel->label);
    free(tunnel->address);
    free(tunnel->origin);
    free(tunnel);
}

/* Closing on unread input would destroy what was sent. */
static void linger(struct tunnel *tunnel)
{
    evbuffer_drain(stream_input(tunnel->stream), SIZE_MAX);
    if (stream_has_finished(tunnel->stream) && (stream_has_ended(tunnel->stream) || tunnel->role->draining))
        tunnel_close(tunnel);
}

void tunnel_linger(struct tunnel *tunnel)
{
    tunnel->advance = linger;
    stream_finish(tunnel->stream);
    stream_deadline(tunnel->stream, stream_unsent(tunnel->stream) ? LIMIT_IDLE_SECONDS : LIMIT_LINGER_SECONDS);
    stream_wake(tunnel->stream);
}

void tunnels_wake(struct role *role)
{
    for (struct tunnel *at = LIST_FIRST(&((struct net *)role->context)->tunnels); at; at = LIST_NEXT(at, link))
        stream_wake(at->stream);
}

void tunnels_close(struct role *role)
{
    for (struct tunnel *at = LIST_FIRST(&((struct net *)role->context)->tunnels), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        tunnel_close(at);
    }
}

static bool is_named(const struct tunnel *tunnel, bool is_https)
{
    struct url url = tunnel->query.url;
    url.is_https = is_https;
    return hosts_name_origin(&tunnel->role->manifest->net, &url);
}

/* For a client that never gets to a request: its audit details, with the refusal that it would have had. */
static json_t *foresee(const struct tunnel *tunnel, bool is_https)
{
    struct role *role = tunnel->role;
    struct host_query query = tunnel->query;
    struct host_verdict verdict = {.refusal = refusal_of(403, "net.url", "%s", url_is_address)};
    query.url.is_https = is_https;
    json_t *details = request_details(role, &query);
    query.method = "GET";
    if (tunnel->address)
        json_object_set_new(details, "host", json_string(tunnel->address));
    else if (is_named(tunnel, is_https))
        return details;
    else
        hosts_decide(&role->manifest->net, &query, &verdict);
    struct refusal told = refusal_describe(role, &verdict.refusal, details);
    json_object_update_new(details,
                           json_pack("{s:o*, s:s, s:o}", "remedy", *told.remedy ? json_text(told.remedy) : NULL, "rule",
                                     told.rule, "message", json_text(told.error.text)));
    return details;
}

static void carry_http(struct tunnel *tunnel, bool is_http2)
{
    if (is_http2)
        return http2_serve(tunnel);
    server_adopt(tunnel->role->server, TAKE(tunnel->stream), tunnel->query.caller, tunnel->label, tunnel->origin);
    tunnel_close(tunnel);
}

static bool is_for_http(const struct tunnel *tunnel)
{
    unsigned port = tunnel->query.url.port;
    return port == PORT_HTTP || port == PORT_HTTPS || is_named(tunnel, true) || is_named(tunnel, false);
}

static bool has_tcp_row(const struct tunnel *tunnel, struct host_verdict *verdict)
{
    struct host_query query = tunnel->query;
    query.url.is_tcp = true;
    hosts_decide(&tunnel->role->manifest->net, &query, verdict);
    return verdict->row && !tunnel->address;
}

/* Its TLS has ended here, so no answer of the person's could let this connection through as a tcp row would. */
static void read_inside_tls(struct tunnel *tunnel)
{
    struct host_verdict verdict;
    enum protocol protocol = protocol_in(stream_input(tunnel->stream));
    if (protocol == PROTOCOL_HTTP || stream_has_ended(tunnel->stream) || has_tcp_row(tunnel, &verdict))
        return carry_http(tunnel, false);
    if (protocol == PROTOCOL_UNKNOWN && !tunnel->was_silent)
        return;
    json_t *details = request_details(tunnel->role, &tunnel->query);
    protocols_refuse(tunnel, refusal_log(tunnel->role, verdict.refusal, details).error.text);
}

static void await_handshake(struct tunnel *tunnel)
{
    const unsigned char *protocol;
    unsigned length;
    if (stream_failure(tunnel->stream))
        return tunnel_close(tunnel);
    if (!stream_is_ready(tunnel->stream))
        return;
    SSL_get0_alpn_selected(stream_tls(tunnel->stream), &protocol, &length);
    if (!length && !tunnel->address && !is_for_http(tunnel))
        return read_inside_tls(tunnel);
    carry_http(tunnel, length == strlen("h2") && memcmp(protocol, "h2", length) == 0);
}

static void name_origin(struct tunnel *tunnel, bool is_https)
{
    const char *address = tunnel->address;
    tunnel->query.url.is_https = is_https;
    tunnel->origin = address ? text_format(strchr(address, ':') ? "https://[%s]" : "https://%s", address)
                             : url_origin(&tunnel->query.url);
}

static void start_tls(struct tunnel *tunnel)
{
    struct error error;
    const char *host = tunnel->address ? tunnel->address : tunnel->query.url.host;
    SSL *tls = intercept_accept(((struct net *)tunnel->role->context)->intercept, host, foresee(tunnel, true), &error);
    if (!tls) {
        say("%s", error.text);
        return tunnel_close(tunnel);
    }
    name_origin(tunnel, true);
    tunnel->advance = await_handshake;
    stream_deadline(tunnel->stream, LIMIT_HEADER_SECONDS);
    tunnel_start_tls(tunnel, tls);
}

/* A tunnel that carried nothing would otherwise leave no trace. */
static void note_unused(struct tunnel *tunnel)
{
    if (is_named(tunnel, true) || is_named(tunnel, false))
        return;
    json_t *details = foresee(tunnel, tunnel->query.url.port != PORT_HTTP);
    json_object_del(details, "remedy");
    audit_refuse("request", &(struct refusal){403, "net.tunnel", {"the client left before it sent anything"}}, details);
}

/* A row alone would not let it log in, so the person is not asked for one. */
static void refuse_ssh(struct tunnel *tunnel)
{
    struct host_verdict verdict;
    if (has_tcp_row(tunnel, &verdict))
        return pipe_tcp(tunnel);
    const struct url *url = &tunnel->query.url;
    AUTO_FREE char *place = url->port == PORT_SSH ? text_copy(url->host) : text_format("%s:%u", url->host, url->port);
    if (verdict.lacks_row)
        refusal_suggest_flag(&verdict.refusal, "--ssh", place);
    json_t *details = request_details(tunnel->role, &tunnel->query);
    protocols_refuse(tunnel, refusal_log(tunnel->role, verdict.refusal, details).error.text);
}

static void carry_other(struct tunnel *tunnel, enum protocol protocol)
{
    if (!tunnel->address && !is_named(tunnel, true) && !is_named(tunnel, false))
        return protocol == PROTOCOL_SSH ? refuse_ssh(tunnel) : pipe_tcp(tunnel);
    /* No tcp row is offered here, since it would undo the narrowing of the row that is there. */
    json_t *details = request_details(tunnel->role, &tunnel->query);
    struct refusal refusal =
        refusal_of(403, "net.protocol", "its row is for HTTP, and the client speaks something else");
    if (tunnel->address) {
        json_object_set_new(details, "host", json_string(tunnel->address));
        refusal = refusal_of(403, "net.url", "%s", url_is_address);
    }
    protocols_refuse(tunnel, refusal_log(tunnel->role, refusal, details).error.text);
}

static void read_first_bytes(struct tunnel *tunnel)
{
    size_t length = evbuffer_get_length(stream_input(tunnel->stream));
    enum protocol protocol = protocol_in(stream_input(tunnel->stream));
    bool has_ended = stream_has_ended(tunnel->stream);
    /* The client's first bytes may be on their way. */
    if (tunnel->role->draining)
        stream_deadline(tunnel->stream, length ? 0 : LEAVING_SECONDS);
    if (stream_failure(tunnel->stream) || (!length && has_ended)) {
        note_unused(tunnel);
        tunnel_close(tunnel);
    } else if (protocol == PROTOCOL_TLS) {
        start_tls(tunnel);
    } else if (protocol == PROTOCOL_HTTP || protocol == PROTOCOL_HTTP2) {
        name_origin(tunnel, false);
        carry_http(tunnel, protocol == PROTOCOL_HTTP2);
    } else if (protocol != PROTOCOL_UNKNOWN || has_ended || (tunnel->was_silent && !is_for_http(tunnel))) {
        carry_other(tunnel, protocol);
    }
}

/* The IP address in "ADDRESS:PORT", if a certificate can name it; else NULL. */
static char *address_of(const char *authority)
{
    struct span host = url_split(authority).host;
    bool is_v6 = host.length >= 2 && *host.text == '[';
    AUTO_FREE char *address = is_v6 ? text_slice(host.text + 1, host.length - 2) : text_slice(host.text, host.length);
    struct in6_addr parsed;
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &parsed) == 1 ? TAKE(address) : NULL;
}

void tunnel_open(struct role *role, struct request *request)
{
    struct url url = {.port = PORT_HTTPS, .target = ""};
    const char *problem = request->tunnel ? "a tunnel cannot hold another"
                                          : url_parse_authority(request->target, strlen(request->target), &url);
    char *address = problem == url_is_address ? address_of(request->target) : NULL;
    if (problem && !address)
        return refusal_send_url(role, request, "CONNECT", request->target, problem);
    struct tunnel *tunnel = tunnel_take(role, request, 200);
    tunnel->query.url = url;
    tunnel->address = address;
    tunnel->advance = read_first_bytes;
    stream_deadline(tunnel->stream, LIMIT_IDLE_SECONDS);
    struct host_verdict verdict;
    if (has_tcp_row(tunnel, &verdict))
        pipe_tcp(tunnel);
}
