#include "role/health.h"

#include "base/metrics.h"
#include "base/text.h"

#include <string.h>

static const char *why_not_ready(const struct role *role)
{
    if (role->draining)
        return "draining\n";
    return time(NULL) >= mutual_expiry(role->mutual) ? "the certificate has expired\n" : NULL;
}

void health_reply_metrics(struct role *role, struct request *request)
{
    metric_record(GAUGE("ready", "1 unless it is draining or its certificate has expired."), "", !why_not_ready(role));
    metric_record(GAUGE("certificate_expiry_timestamp_seconds", "When its certificate ends."), "",
                  mutual_expiry(role->mutual));
    if (role->server)
        metric_record(GAUGE("connections", "Open connections."), "", (int64_t)server_connections(role->server));
    AUTO_BUFFER text = {0};
    metrics_write(&text, role_name(role->definition->id));
    reply_bytes(request, 200, "text/plain; version=0.0.4", text.data, text.length);
}

static void reply_state(struct request *request, const char *problem)
{
    const char *text = problem ? problem : "ok\n";
    reply_bytes(request, problem ? 503 : 200, "text/plain", text, strlen(text));
}

static void handle(struct request *request, void *role)
{
    bool reads = text_equal(request->message.method, "GET") || text_equal(request->message.method, "HEAD");
    if (reads && text_equal(request->path, "/livez"))
        reply_state(request, NULL);
    else if (reads && text_equal(request->path, "/readyz"))
        reply_state(request, why_not_ready(role));
    else if (reads && text_equal(request->path, "/metrics"))
        health_reply_metrics(role, request);
    else
        reply_error(request, 404, "routes", "this port answers only GET /livez, /readyz and /metrics");
}

struct server *health_serve(struct role *role, int listener)
{
    return server_new(
        &(struct server_options){.loop = role->loop, .listener = listener, .handle = handle, .context = role});
}
