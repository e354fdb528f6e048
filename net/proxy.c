/* The proxy protocol: CONNECT, the requests inside a tunnel, and requests with an absolute URL. */
#include "base/text.h"
#include "net/forward.h"
#include "net/intercept.h"
#include "net/net.h"
#include "net/screen.h"

#include <arpa/inet.h>
#include <string.h>

/* The IP address in "ADDRESS:PORT", if a certificate can name it; else NULL. */
static char *address_of(const char *authority)
{
    struct span host = url_split(authority).host;
    bool is_v6 = host.length >= 2 && *host.text == '[';
    AUTO_FREE char *address = is_v6 ? text_slice(host.text + 1, host.length - 2) : text_slice(host.text, host.length);
    struct in6_addr parsed;
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &parsed) == 1 ? TAKE(address) : NULL;
}

/* CONNECT does not say what the tunnel will carry, so the rows do, and failing them the port. */
static bool expects_tls(const struct net_rules *rules, struct url url)
{
    url.is_https = true;
    if (hosts_name_origin(rules, &url))
        return true;
    url.is_https = false;
    return !hosts_name_origin(rules, &url) && url.port != PORT_HTTP;
}

/* Puts a refusal in the audit details of a tunnel, for a client that never gets to a request. */
static void foresee(struct role *role, struct refusal refusal, json_t *details)
{
    struct refusal told = refusal_describe(role, &refusal, details);
    json_object_update_new(details,
                           json_pack("{s:o*, s:s, s:o}", "remedy", *told.remedy ? json_text(told.remedy) : NULL, "rule",
                                     told.rule, "message", json_text(told.error.text)));
}

static json_t *tunnel_details(struct role *role, struct host_query query)
{
    json_t *details = request_details(role, &query);
    if (hosts_name_origin(&role->manifest->net, &query.url))
        return details;
    query.method = "GET";
    struct host_verdict verdict;
    hosts_decide(&role->manifest->net, &query, &verdict);
    foresee(role, verdict.refusal, details);
    return details;
}

static void open_tls_tunnel(struct role *role, struct request *request, const char *name, const char *host,
                            json_t *details)
{
    struct error error;
    SSL *tls = intercept_accept(((struct net *)role->context)->intercept, host, details, &error);
    if (tls)
        request_tunnel(request, name, tls);
    else
        reply_error(request, 500, NULL, "%s", error.text);
}

/*
 * Clients hide the body of a refused CONNECT, so a tunnel opens to any host and its requests are refused inside it.
 * Opening one looks nothing up and dials nothing.
 */
void proxy_connect(struct role *role, struct request *request)
{
    struct host_query query = request_query(request, "CONNECT");
    query.url.port = PORT_HTTPS;
    const char *problem = request->tunnel ? "a tunnel cannot hold another"
                                          : url_parse_authority(request->target, strlen(request->target), &query.url);
    AUTO_FREE char *address = problem == url_is_address ? address_of(request->target) : NULL;
    if (address) {
        json_t *details = request_details_unparsed(role, query, request->target);
        foresee(role, refusal_of(403, "net.url", "%s", problem), details);
        AUTO_FREE char *name = text_format(strchr(address, ':') ? "https://[%s]" : "https://%s", address);
        return open_tls_tunnel(role, request, name, address, details);
    }
    if (problem)
        return refusal_send_url(role, request, query.method, request->target, problem);
    query.url.is_https = expects_tls(&role->manifest->net, query.url);
    AUTO_FREE char *origin = url_origin(&query.url);
    if (query.url.is_https)
        open_tls_tunnel(role, request, origin, query.url.host, tunnel_details(role, query));
    else
        request_tunnel(request, origin, NULL);
}

static void on_head(void *context, int status, const struct headers *headers, int64_t length)
{
    struct request *request = context;
    headers_forward(&request->reply_headers, headers);
    reply_start(request, status, length);
}

static bool on_data(void *request, const char *data, size_t length)
{
    reply_write(request, data, length);
    return !reply_is_full(request);
}

static void on_end(void *request)
{
    reply_end(request);
}

static void on_progress(struct request *request, void *forward)
{
    if (!reply_is_full(request))
        forward_resume(forward, request->message.is_complete);
}

static void on_release(void *forward)
{
    forward_free(forward);
}

void proxy_request(struct role *role, struct request *request)
{
    static const struct reply_sink sink = {.head = on_head, .data = on_data, .end = on_end};
    const struct message *message = &request->message;
    if (!request->tunnel && *request->target == '/')
        return role_refuse(
            request, "route", json_pack("{s:o}", "path", json_text(request->path)),
            refusal_of(404, "routes",
                       "sharness.net has no route for this method and path: use it as a proxy, or POST /v0/fetch"));
    bool has_body = message->length || headers_get(&message->headers, "content-length");
    struct outbound outbound = {request_query(request, message->method), &message->headers,
                                has_body ? message->body : NULL, message->length};
    struct url *url = &outbound.query.url;
    const char *text = request->tunnel ? request->tunnel : request->target, *problem = url_parse(text, url);
    if (problem)
        return refusal_send_url(role, request, message->method, text, problem);
    if (request->tunnel)
        url->target = request->target;
    if (request->tunnel_tls_name && !screen_names_agree(request->tunnel_tls_name, url))
        return refusal_send(role, request, refusal_of(403, "net.names", "its TLS server name is not the tunnel's host"),
                            request_details(role, &outbound.query));
    struct forward *forward = forward_start(role, request, &outbound, &sink, request);
    if (forward)
        request_attach(request, on_progress, on_release, forward);
}
