#include "manifest/manifest.h"

#include "base/memory.h"
#include "base/text.h"
#include "manifest/sections.h"

static const char *const role_names[ROLE_COUNT] = {"none", "launcher", "app", "kms", "net", "fs", "bash", "llm"};

static const bool standard_edges[ROLE_COUNT][ROLE_COUNT] = {
    [ROLE_APP] = {[ROLE_FS] = true, [ROLE_NET] = true, [ROLE_BASH] = true, [ROLE_LLM] = true},
    [ROLE_BASH] = {[ROLE_NET] = true},
    [ROLE_NET] = {[ROLE_KMS] = true},
    [ROLE_LLM] = {[ROLE_KMS] = true},
};

const char *role_name(enum role_id role)
{
    return role_names[role];
}

enum role_id role_from_name(const char *name)
{
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++)
        if (text_equal(role_names[role], name))
            return role;
    return ROLE_NONE;
}

static const json_t *section(const json_t *json, enum role_id role)
{
    return json_object_get(role == ROLE_APP ? json : json_object_get(json, "components"), role_name(role));
}

static enum role_id edge_end(const json_t *edge, size_t end)
{
    return role_from_name(json_string_value(json_array_get(edge, end)));
}

static void check_edge(struct inspection *inspection, const json_t *edge)
{
    enum role_id caller = edge_end(edge, 0), callee = edge_end(edge, 1);
    if (json_array_size(edge) != 2 || !standard_edges[caller][callee])
        inspection_problem(inspection, "must be one of the standard edges: app to fs, net, bash or llm; bash to net; "
                                       "net or llm to kms");
    else if (!section(inspection->root, caller) || !section(inspection->root, callee))
        inspection_problem(inspection, "names %s, which the manifest does not describe",
                           role_name(section(inspection->root, caller) ? callee : caller));
}

const struct shape shape_edges = {.type = SHAPE_LIST,
                                  .element = SHAPE(.type = SHAPE_LIST, .element = &shape_text, .check = check_edge)};

const struct shape shape_ask = {.type = SHAPE_LIST, .element = ONE_OF("hosts", "models", "tools", "paths", "ports")};

const struct manifest *manifest_read(json_t *json, const struct shape *shape, struct error *error)
{
    AUTO_LIST problems = {0};
    AUTO_FREE struct manifest *manifest = allocate(sizeof *manifest);
    if (!schema_check(shape, json, &problems))
        error_set(error, "%s", problems.items[0]);
    if (problems.count || !document_hash(json, manifest->hash, error))
        return NULL;
    manifest->json = json_incref(json);
    manifest->holders = 1;
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++)
        manifest->has[role] = section(json, role) != NULL;
    const json_t *edges = json_object_get(json, "edges");
    for (size_t i = 0; i < json_array_size(edges); i++)
        manifest->edges[edge_end(json_array_get(edges, i), 0)][edge_end(json_array_get(edges, i), 1)] = true;
    store_object(manifest, &(struct field){.shape = shape}, json, manifest);
    return TAKE(manifest);
}

const struct manifest *manifest_read_file(const char *path, const struct shape *shape, bool *unreadable,
                                          struct error *error)
{
    AUTO(json_t) *json = document_load(path, unreadable, error);
    const struct manifest *manifest = json ? manifest_read(json, shape, error) : NULL;
    if (json && !manifest)
        error_prefix(error, "%s", path);
    return manifest;
}

const struct manifest *manifest_hold(const struct manifest *manifest)
{
    ((struct manifest *)manifest)->holders++;
    return manifest;
}

void manifest_release(const struct manifest *manifest)
{
    struct manifest *own = (struct manifest *)manifest;
    if (!own || --own->holders)
        return;
    store_free(own);
    json_decref(own->json);
    free(own);
}

bool manifest_expect(const struct manifest *manifest, const char *hash, struct error *error)
{
    return text_equal(manifest->hash, hash) ||
           fail(error, "the manifest's hash is %s, not the expected %s", manifest->hash, hash);
}

bool manifest_allows(const struct manifest *manifest, enum role_id caller, enum role_id callee)
{
    if (caller == ROLE_LAUNCHER)
        return callee >= ROLE_KMS && manifest->has[callee];
    return manifest->edges[caller][callee];
}

const struct daemon_rules *manifest_daemon(const struct manifest *manifest, enum role_id role)
{
    const struct daemon_rules *daemons[ROLE_COUNT] = {[ROLE_KMS] = &manifest->kms.daemon,
                                                      [ROLE_NET] = &manifest->net.daemon,
                                                      [ROLE_FS] = &manifest->fs.daemon,
                                                      [ROLE_BASH] = &manifest->bash.daemon,
                                                      [ROLE_LLM] = &manifest->llm.daemon};
    return manifest->has[role] ? daemons[role] : NULL;
}
