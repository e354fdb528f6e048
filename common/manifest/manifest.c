#include "manifest/manifest.h"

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

static const struct shape *const shape_manifest = OBJECT_OF(
    {"pbp_manifest", SHAPE(.type = SHAPE_INTEGER, .minimum = 1, .maximum = 1), true}, {"id", &shape_id, true},
    {"notes", &shape_free_text},
    {"edges", LIST_OF(SHAPE(.type = SHAPE_LIST, .element = &shape_text, .check = check_edge)), true},
    {"app", &shape_app, true},
    {"components",
     OBJECT_OF({"kms", &shape_kms}, {"llm", &shape_llm}, {"net", &shape_net}, {"fs", &shape_fs}, {"bash", &shape_bash}),
     true},
    {"filter", &shape_filter});

bool manifest_check(const json_t *json, struct list *problems)
{
    return schema_check(shape_manifest, json, problems);
}

bool manifest_from_json(json_t *json, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){0};
    AUTO_LIST problems = {0};
    if (!manifest_check(json, &problems))
        return fail(error, "%s", problems.items[0]);
    if (!document_hash(json, manifest->hash, error))
        return false;
    const json_t *edges = json_object_get(json, "edges");
    for (size_t i = 0; i < json_array_size(edges); i++)
        manifest->edges[edge_end(json_array_get(edges, i), 0)][edge_end(json_array_get(edges, i), 1)] = true;
    manifest->json = json_incref(json);
    return true;
}

bool manifest_load(const char *path, struct manifest *manifest, bool *unreadable, struct error *error)
{
    AUTO(json_t) *json = document_load(path, unreadable, error);
    return json && (manifest_from_json(json, manifest, error) || fail_within(error, "%s", path));
}

bool manifest_expect(const struct manifest *manifest, const char *hash, struct error *error)
{
    return text_equal(manifest->hash, hash) ||
           fail(error, "the manifest's hash is %s, not the expected %s", manifest->hash, hash);
}

void manifest_free(struct manifest *manifest)
{
    json_decref(TAKE(manifest->json));
}

const json_t *manifest_section(const struct manifest *manifest, enum role_id role)
{
    return section(manifest->json, role);
}

bool manifest_allows(const struct manifest *manifest, enum role_id caller, enum role_id callee)
{
    if (caller == ROLE_LAUNCHER)
        return callee >= ROLE_KMS && manifest_section(manifest, callee);
    return manifest->edges[caller][callee];
}
