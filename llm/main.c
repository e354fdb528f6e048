#include "llm/gateway.h"

static bool prepare(struct role *role, struct error *error)
{
    struct gateway *gateway = role->context;
    llm_add_ports(&role->manifest->llm, &role->sandbox.ports);
    gateway->role = role;
    gateway->upstream = upstream_prepare(role, role->manifest->llm.ca_file, error);
    return gateway->upstream && budget_open(gateway, error) && role_restore_amendments(role, gateway->state, error);
}

static bool start(struct role *role, struct error *error)
{
    struct gateway *gateway = role->context;
    gateway->keys = keys_new(role);
    gateway->stale = json_object();
    gateway->questions = questions_new(role);
    return role_start_filter(role, error) && upstream_start(gateway->upstream, role->loop, error);
}

static bool amend(struct role *role, const json_t *amendment, struct error *error)
{
    if (!role_amend(role, amendment, error))
        return false;
    calls_reconsider(role->context);
    return true;
}

static void stop(struct role *role)
{
    struct gateway *gateway = role->context;
    recent_clear(&gateway->recent);
    fd_close(&gateway->saved_tokens);
    json_decref(gateway->stale);
    keys_free(gateway->keys);
    questions_free(gateway->questions);
    upstream_free(gateway->upstream);
    audit_use_filter(NULL, NULL);
    filter_free(TAKE(role->filter));
}

int main(int argc, char **argv)
{
    struct gateway gateway = {.saved_tokens = -1};
    const struct role_definition definition = {.id = ROLE_LLM,
                                               .manifest_shape = &shape_manifest,
                                               .usage = "[--state DIR]",
                                               .flags = (const struct flag[]){{"state", .value = &gateway.state}, {0}},
                                               .routes = llm_routes,
                                               .prepare = prepare,
                                               .start = start,
                                               .amend = amend,
                                               .stop = stop};
    return role_main(argc, argv, &definition, &gateway);
}
