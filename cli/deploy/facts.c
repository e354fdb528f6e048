#include "cli/deploy/facts.h"

#include "base/bounds.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/deploy/networks.h"
#include "manifest/hosts.h"
#include "manifest/models.h"
#include "session/agent.h"
#include "session/guest.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

EMBEDDED(containers_json);
EMBEDDED(kubernetes_volumes_sh);

enum { SERVICE_PORT = 7400, HEALTH_PORT = 7401, CONTAINER_ID = 65532, STOP_MARGIN_SECONDS = 5 };

json_t *facts_base64(const char *data, size_t length)
{
    size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = allocate(size);
    return json_string(
        sodium_bin2base64(text, size, (const unsigned char *)data, length, sodium_base64_VARIANT_ORIGINAL));
}

static json_t *file_facts(json_t *files)
{
    json_t *list = json_array(), *text;
    const char *name;
    json_object_foreach (files, name, text)
        json_array_append_new(list, json_pack("{s:s, s:o}", "file", name, "base64",
                                              facts_base64(json_string_value(text), json_string_length(text))));
    return list;
}

/* The variable in which Kubernetes gives a Service's address. */
static json_t *host_variable(const char *name, enum role_id role)
{
    AUTO_FREE char *variable = text_format("%s-%s-service-host", name, role_name(role));
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    return json_string(variable);
}

/* What the app and the daemons have in common. */
static json_t *identity_facts(const struct deployment *deployment, enum role_id role)
{
    json_t *callers = json_array(), *callees = json_array();
    for (enum role_id other = ROLE_APP; other < ROLE_COUNT; other++) {
        if (manifest_allows(deployment->manifest, other, role))
            json_array_append_new(callers, json_pack("{s:s}", "peer", role_name(other)));
        if (manifest_allows(deployment->manifest, role, other))
            json_array_append_new(callees, json_pack("{s:s, s:o}", "peer", role_name(other), "host_variable",
                                                     host_variable(deployment->name, other)));
    }
    json_t *facts = json_pack("{s:s, s:b, s:o, s:o, s:o}", "role", role_name(role), role_name(role), true, "callers",
                              callers, "callees", callees, "files", file_facts(deployment->files[role]));
    json_object_update_new(facts, facts_container(deployment, role_name(role)));
    return facts;
}

void facts_add_ports(const struct manifest *manifest, enum role_id role, struct port_set *ports)
{
    for (size_t i = 0; role == ROLE_NET && i < manifest->net.hosts.count; i++)
        port_set_add(ports, host_row_port(&manifest->net.hosts.items[i]));
    if (role == ROLE_LLM)
        llm_add_ports(&manifest->llm, ports);
}

json_t *facts_ca_file(const struct manifest *manifest, enum role_id role, struct error *error)
{
    const char *const paths[ROLE_COUNT] = {[ROLE_NET] = manifest->net.ca_file, [ROLE_LLM] = manifest->llm.ca_file};
    AUTO_BUFFER roots = {0};
    if (!paths[role])
        return json_false();
    if (!file_read(paths[role], LIMIT_PEM_BYTES, &roots, error))
        return error_prefix(error, "$.components.%s.ca_file", role_name(role)), NULL;
    return json_pack("{s:s, s:s, s:o}", "role", role_name(role), "path", paths[role], "base64",
                     facts_base64(roots.data, roots.length));
}

json_t *facts_container(const struct deployment *deployment, const char *name)
{
    AUTO(json_t) *table = must(json_loads(embedded_containers_json, 0, NULL));
    json_t *row = must(json_incref(json_object_get(table, name)));
    json_object_set_new(row, "container", json_string(name));
    if (member_flag(row, "runs_work") && deployment->memory)
        json_object_set_new(row, "memory", json_integer((json_int_t)deployment->memory));
    if (member_flag(row, "runs_work") && deployment->processes)
        json_object_set_new(row, "processes", json_integer((json_int_t)deployment->processes));
    json_t *resources = json_sprintf("{requests: {cpu: %lldm, memory: %lldMi}, limits: {memory: %lldMi} }",
                                     member_integer(row, "cpu_request", 0), member_integer(row, "memory_request", 0),
                                     member_integer(row, "memory", 0));
    json_object_set_new(row, "resources", json_pack("{s:o}", "verbatim", resources));
    return row;
}

/* Whether the role has counts or amendments that a restart must not lose. */
static bool keeps_state(const struct manifest *manifest, enum role_id role)
{
    for (size_t i = 0; role == ROLE_KMS && i < manifest->kms.secrets.count; i++)
        if (manifest->kms.secrets.items[i].max_uses != ABSENT)
            return true;
    for (size_t i = 0; role == ROLE_KMS && i < manifest->kms.vaults.count; i++)
        if (manifest->kms.vaults.items[i].max_uses != ABSENT)
            return true;
    if (role == ROLE_LLM)
        return manifest->llm.token_budget != ABSENT || list_has(&manifest->ask, "models") ||
               list_has(&manifest->ask, "tools");
    return role == ROLE_NET && list_has(&manifest->ask, "hosts");
}

static json_t *daemon_facts(const struct deployment *deployment, enum role_id role, struct error *error)
{
    const struct manifest *manifest = deployment->manifest;
    json_t *ca_file = facts_ca_file(manifest, role, error);
    if (!ca_file)
        return NULL;
    json_t *facts = identity_facts(deployment, role), *secrets = json_array();
    for (size_t i = 0; role == ROLE_KMS && i < manifest->kms.secrets.count; i++)
        if (!list_has(deployment->sealed, manifest->kms.secrets.items[i].name))
            json_array_append_new(secrets, json_string(manifest->kms.secrets.items[i].name));
    struct port_set ports = {0};
    facts_add_ports(manifest, role, &ports);
    json_object_update_new(facts,
                           json_pack("{s:o, s:o, s:b, s:o}", "secrets", secrets, "ports", port_set_to_json(&ports),
                                     "shares", role == ROLE_FS || role == ROLE_BASH, "ca_file", ca_file));
    json_object_set_new(facts, "keeps_state", json_boolean(keeps_state(manifest, role)));
    return facts;
}

static json_t *variable_facts(const struct deployment *deployment)
{
    /* Only "set": a value that "pass" names is this shell's, and may be a secret. */
    const struct list passed = {0};
    AUTO_FREE char *shell = path_join(deployment->programs, "sharness-bash");
    AUTO_LIST environment = {0};
    guest_variables_apply(&deployment->manifest->app.guest.env, &passed, &environment);
    AUTO(json_t) *start = agent_start(deployment->manifest, &(struct agent_setting){.shell = shell});
    guest_app_environment(deployment->manifest, shell, start, &environment);
    /* These would claim that the app runs under its policy. */
    environment_set(&environment, "SHARNESS_AI_POLICY_HASH", NULL);
    environment_set(&environment, "SHARNESS_AI_POLICY_ID", NULL);
    /* These name files that only the launcher makes. */
    environment_set(&environment, "HOME", NULL);
    environment_set(&environment, "GIT_CONFIG_SYSTEM", NULL);
    environment_set(&environment, "GIT_DISCOVERY_ACROSS_FILESYSTEM", NULL);
    json_t *list = json_array();
    for (size_t i = 0; i < environment.count; i++) {
        const char *entry = environment.items[i], *value = strchr(entry, '=') + 1;
        json_array_append_new(list, json_pack("{s:s%, s:s}", "variable", entry, (size_t)(value - 1 - entry), "value",
                                              text_equal(value, GUEST_TRUST) ? DEPLOY_CONFIG "/trust/ca.pem" : value));
    }
    return list;
}

static json_t *app_facts(const struct deployment *deployment, json_t *gaps)
{
    const struct app_rules *app = &deployment->manifest->app;
    const struct fs_rules *fs = &deployment->manifest->fs;
    const struct grants *grants = &app->guest.grants;
    enum app_mount mount = manifest_app_mount(deployment->manifest);
    bool may_write = paths_include(&app->guest.policy.write, POLICY_WORKSPACE);
    bool reads = may_write || paths_include(&app->guest.policy.read, POLICY_WORKSPACE);
    bool writes = may_write && mount == MOUNT_BIND;

    json_array_append_new(gaps,
                          json_string("the app's policy: its container or unit decides what it may read and run"));
    if (reads && fs->hide.count)
        json_array_append_new(gaps, json_string("fs.hide, for files that the app opens itself"));
    if (writes && fs->protect.count)
        json_array_append_new(gaps, json_string("fs.protect, for files that the app writes itself"));
    if (reads && mount == MOUNT_FUSE)
        json_array_append_new(gaps,
                              json_string("fs.mount \"fuse\": the app gets the workspace unfiltered and read-only, "
                                          "and writes through fs or bash; with \"bind\" it writes directly"));
    if (grants->host_ports.count || grants->publish_ports.count || grants->sockets.count || grants->devices.count)
        json_array_append_new(gaps, json_string("app.grants: none of them is opened"));
    AUTO(json_t) *start = agent_start(deployment->manifest, &(struct agent_setting){0});
    if (json_array_size(json_object_get(start, "arguments")) || json_object_get(start, "files"))
        json_array_append_new(
            gaps, json_string("the arguments and files in the agent's own file, which may be what points it "
                              "at sharness.llm: it gets only the variables"));

    json_t *facts = identity_facts(deployment, ROLE_APP);
    json_object_update_new(facts, json_pack("{s:b, s:b, s:b, s:o, s:o, s:o}", "reads", reads, "writes", writes,
                                            "has_shell", manifest_allows(deployment->manifest, ROLE_APP, ROLE_BASH),
                                            "command", json_list(deployment->command), "variables",
                                            variable_facts(deployment), "forward", json_list(&app->forward)));
    const json_t *trust = json_object_get(deployment->files[ROLE_NET], "intercept.pem");
    if (manifest_allows(deployment->manifest, ROLE_APP, ROLE_NET))
        json_object_set_new(facts, "trust", facts_base64(json_string_value(trust), json_string_length(trust)));
    return facts;
}

/* The app, fs and bash run as the owner of a given workspace. */
static bool add_owner(const char *workspace, json_t *facts, struct error *error)
{
    struct stat owner = {.st_uid = CONTAINER_ID, .st_gid = CONTAINER_ID};
    if (workspace && stat(workspace, &owner) < 0)
        return fail_errno(error, "cannot use the workspace %s", workspace);
    if (!owner.st_uid || !owner.st_gid)
        return fail(error, "the workspace %s belongs to root, and nothing here runs as root: chown it", workspace);
    json_object_update_new(facts, json_pack("{s:o*, s:I, s:I}", "workspace", workspace ? json_text(workspace) : NULL,
                                            "uid", (json_int_t)owner.st_uid, "gid", (json_int_t)owner.st_gid));
    return true;
}

json_t *facts_common(const struct deployment *deployment, struct error *error)
{
    const struct manifest *manifest = deployment->manifest;
    AUTO_BUFFER canonical = {0};
    if (!document_canonical(manifest->json, &canonical, error))
        return NULL;
    AUTO(json_t) *facts =
        must(json_pack("{s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:s, s:o, s:o, s:s, s:o}", "name", deployment->name, "hash",
                       manifest->hash, "version", SHARNESS_VERSION, "image", json_text(deployment->image), "app_image",
                       json_text(deployment->app_image), "out", json_text(deployment->out), "programs",
                       json_text(deployment->programs), "config", DEPLOY_CONFIG, "manifest_base64",
                       facts_base64(canonical.data, canonical.length), "volumes_script",
                       facts_base64(embedded_kubernetes_volumes_sh, strlen(embedded_kubernetes_volumes_sh)), "storage",
                       "10Gi", "volumes_container", facts_container(deployment, "volumes")));
    return add_owner(deployment->workspace, facts, error) ? TAKE(facts) : NULL;
}

json_t *facts_gather(const struct deployment *deployment, struct error *error)
{
    AUTO(json_t) *facts = facts_common(deployment, error);
    if (!facts)
        return NULL;
    json_t *roles = json_array(), *gaps = json_array();
    json_object_update_new(
        facts, must(json_pack("{s:i, s:i, s:o, s:o, s:o, s:o, s:o}", "port", SERVICE_PORT, "health_port", HEALTH_PORT,
                              "roles", roles, "gaps", gaps, "guest", app_facts(deployment, gaps), "bridge",
                              facts_container(deployment, "bridge"), "resolvers", networks_link_local_resolvers())));
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++)
        if (deployment->manifest->has[role] && json_array_append_new(roles, daemon_facts(deployment, role, error)) < 0)
            return NULL;
    json_object_set_new(facts, "host_workspace",
                        deployment->workspace ? json_text(deployment->workspace)
                                              : json_sprintf("/var/lib/%s/work", deployment->name));
    json_object_update_new(facts, json_pack("{s:I, s:I, s:I}", "drain", (json_int_t)deployment->drain, "wait",
                                            (json_int_t)deployment->wait, "stop_seconds",
                                            (json_int_t)deployment->drain + STOP_MARGIN_SECONDS));
    json_object_set_new(facts, "networks", networks_for_compose(roles, deployment->subnet));
    return TAKE(facts);
}
