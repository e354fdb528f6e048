/* sharness.net: the only way from a sandbox to a web host. It is the TLS client, so it sees what the host sees. */
#include "base/memory.h"
#include "filter/filter.h"
#include "keys/keys.h"
#include "manifest/hosts.h"
#include "net/forward.h"
#include "net/intercept.h"
#include "net/net.h"
#include "net/scrub.h"
#include "net/tunnel.h"
#include "tls/resumption.h"
#include "upstream/upstream.h"

static bool prepare(struct role *role, struct error *error)
{
    struct net *net = role->context;
    const struct net_rules *rules = &role->manifest->net;
    for (size_t i = 0; i < rules->hosts.count; i++)
        port_set_add(&role->sandbox.ports, host_row_port(&rules->hosts.items[i]));
    /* Landlock's rules cannot grow, and the person may come to allow any port. */
    role->sandbox.dials_any_port = list_has(&role->manifest->ask, "hosts");
    net->upstream = upstream_prepare(role, rules->ca_file, error);
    if (net->upstream)
        upstream_allow_http2(net->upstream);
    return net->upstream && role_restore_amendments(role, net->state, error);
}

static bool load_authority(struct role *role, struct error *error)
{
    struct net *net = role->context;
    struct intercept *intercept = intercept_new(role->identity);
    /* As with mutual_defer, what the launcher has just issued is read when it is first needed. */
    if (!role->session.has_launcher && !intercept_load(intercept, error)) {
        intercept_free(intercept);
        return false;
    }
    intercept_free(net->intercept);
    net->intercept = intercept;
    return true;
}

static bool start(struct role *role, struct error *error)
{
    struct net *net = role->context;
    net->keys = keys_new(role);
    net->histories = allocate((role->manifest->kms.secrets.count + 1) * sizeof *net->histories);
    net->questions = questions_new(role);
    return role_start_filter(role, error) && load_authority(role, error) &&
           upstream_start(net->upstream, role->loop, error);
}

static bool amend(struct role *role, const json_t *amendment, struct error *error)
{
    if (!role_amend(role, amendment, error))
        return false;
    forwards_reconsider(role);
    questions_reconsider(((struct net *)role->context)->questions);
    return true;
}

static void stop(struct role *role)
{
    struct net *net = role->context;
    tunnels_close(role);
    upstream_free(net->upstream);
    keys_free(net->keys);
    for (size_t i = 0; i < role->first_manifest->kms.secrets.count; i++)
        scrub_history_free(&net->histories[i]);
    free(net->histories);
    questions_free(net->questions);
    intercept_free(net->intercept);
    filter_free(role->filter);
}

int main(int argc, char **argv)
{
    static struct net net;
    static const struct flag flags[] = {{"state", .value = &net.state}, {0}};
    static const struct role_definition definition = {
        .id = ROLE_NET,
        .manifest_shape = &shape_manifest,
        .usage = "[--state DIR]",
        .flags = flags,
        .routes = net_routes,
        .accept = resumption_accept,
        .prepare = prepare,
        .start = start,
        .reload = load_authority,
        .amend = amend,
        .drain = tunnels_wake,
        .stop = stop,
    };
    return role_main(argc, argv, &definition, &net);
}
