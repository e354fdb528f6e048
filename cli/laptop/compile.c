#include "cli/laptop/compile.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/laptop/model_key.h"
#include "cli/manifest/merge.h"
#include "cli/manifest/upgrade.h"
#include "cli/manifest/wishes.h"
#include "launcher/trust/trust.h"
#include "manifest/agents.h"

#include <string.h>

enum { RECORD_FORMAT = 1 };

static char *record_path(const char *path)
{
    return text_format("%.*s.made", (int)(strlen(path) - strlen(".json")), path);
}

/* A manifest that has no record is taken as the machine's, and does not follow the toolchains. */
static json_t *load_record(const char *manifest_path, json_t *own, struct error *error)
{
    AUTO_FREE char *path = record_path(manifest_path);
    if (access(path, F_OK) < 0)
        return json_pack("{s:i, s:o, s:o}", "format", RECORD_FORMAT, "machine", json_deep_copy(own), "compiled",
                         json_deep_copy(own));
    AUTO(json_t) *record = document_load(path, NULL, error);
    AUTO_MANIFEST *machine = record ? manifest_from_json(json_object_get(record, "machine"), error) : NULL;
    if (machine && member_integer(record, "format", 0) == RECORD_FORMAT &&
        json_is_object(json_object_get(record, "compiled")))
        return TAKE(record);
    error_set(error, "%s is damaged or from a newer SHarness: without it, the manifest stays as it is", path);
    return NULL;
}

static bool fill(json_t *record, struct template_choices choices, struct error *error)
{
    AUTO_LIST toolchains = {0};
    member_list(record, "toolchains", &toolchains);
    choices.toolchains = &toolchains;
    json_t *machine = template_fill(&choices, error);
    if (!machine)
        return fail_within(error, "cannot make a manifest%s",
                           choices.follows_variables ? " from the flags and the agent's usual variables" : "");
    json_object_update_new(record, json_pack("{s:o, s:o}", "machine", machine, "toolchains", json_list(&toolchains)));
    return true;
}

/* What was chosen at the first start stays so, but for what the command line now says of the model. */
static bool fill_again(json_t *record, const struct compilation *compilation, struct error *error)
{
    AUTO(json_t) *machine = json_incref(json_object_get(record, "machine"));
    const json_t *components = json_object_get(machine, "components"), *app = json_object_get(machine, "app");
    json_t *llm = json_object_get(components, "llm");
    struct template_choices choices = compilation->choices;
    const char *api = member_text(llm, "api") ? member_text(llm, "api") : "messages";
    choices.api = member_text(app, "provider") ? member_text(app, "provider") : api;
    choices.auth = member_text(llm, "auth");
    bool moves = choices.region && !text_equal(choices.region, member_text(llm, "region"));
    choices.upstream = choices.upstream || moves ? choices.upstream : member_text(llm, "upstream");
    choices.region = choices.region ? choices.region : member_text(llm, "region");
    choices.project = member_text(llm, "project");
    choices.mount = member_text(json_object_get(components, "fs"), "mount");
    choices.variables = json_object_get(json_object_get(app, "env"), "set");
    if (!fill(record, choices, error))
        return false;
    json_t *filled = json_object_get(record, "machine");
    json_object_del(filled, "setup");
    json_object_set(filled, "setup", json_object_get(machine, "setup"));
    json_object_set(json_object_get(filled, "components"), "kms", json_object_get(components, "kms"));
    return true;
}

/* The person's file for the agent has changed, or the command line names another upstream or region. */
static bool follow_choices(json_t *record, const struct compilation *compilation, struct error *error)
{
    const json_t *machine = json_object_get(record, "machine");
    const json_t *llm = json_object_get(json_object_get(machine, "components"), "llm");
    const json_t *agent = json_object_get(json_object_get(machine, "app"), "agent");
    AUTO_FREE char *upstream = template_upstream(compilation->choices.upstream);
    const char *region = compilation->choices.region;
    bool is_same = (agent == compilation->own_agent || json_equal(agent, compilation->own_agent)) &&
                   (!upstream || text_equal(member_text(llm, "upstream"), upstream)) &&
                   (!region || text_equal(region, member_text(llm, "region")));
    return is_same || fill_again(record, compilation, error);
}

static bool follow_toolchains(json_t *record, const json_t *own, const struct compilation *compilation,
                              struct error *error)
{
    /* The launcher then follows them. */
    if (member_has(own, "setup", "path"))
        return true;
    AUTO_LIST toolchains = {0};
    member_list(record, "toolchains", &toolchains);
    member_list(record, "asked_about", &toolchains);
    if (!compilation->may_ask || !json_object_get(record, "toolchains") ||
        !template_finds_more(compilation->choices.workspace, &toolchains))
        return true;
    json_object_set_new(record, "until_trusted",
                        json_pack("{s:O, s:O}", "machine", json_object_get(record, "machine"), "toolchains",
                                  json_object_get(record, "toolchains")));
    return fill_again(record, compilation, error);
}

/* A toolchain that the person did not accept goes again. After a plain no, it is not asked about again either. */
static void settle_toolchains(json_t *record, const struct manifest *own, const struct compilation *compilation)
{
    struct error ignored;
    json_t *earlier = json_object_get(record, "until_trusted");
    if (earlier && compilation->was_declined)
        ruleset_edit_list(record, "asked_about", json_object_get(record, "toolchains"), 0);
    if (earlier && !trust_check(own, compilation->path, &ignored))
        json_object_update(record, earlier);
    json_object_del(record, "until_trusted");
}

/* `own` is empty for a new manifest. */
static bool recompile(json_t *own, json_t *record, const struct compilation *compilation, struct error *error)
{
    AUTO(json_t) *compiled = json_deep_copy(json_object_get(record, "machine"));
    if (!recipes_apply(compilation->recipes, compiled, error))
        return false;
    AUTO(json_t) *removed = json_object();
    json_object_update(removed, json_object_get(record, "removed"));
    struct merge merge = {removed};
    if (json_object_size(own))
        merge_into(&merge, own, json_object_get(record, "compiled"), compiled);
    else
        json_object_update_new(own, json_deep_copy(compiled));
    for (size_t i = 0; i < merge.kept.count; i++)
        say("%s stays as you have edited it, though a recipe or a new toolchain would change it", merge.kept.items[i]);
    list_free(&merge.kept);
    if (json_object_size(removed) || json_object_get(record, "removed"))
        json_object_set(record, "removed", removed);
    json_object_set(record, "compiled", compiled);
    return wishes_apply(own, compilation->wishes, RULES_MERGE, error);
}

/* A key and its base URL are set together, so once the URL has changed, the key may be another provider's. */
static bool check_base_url(json_t *record, const struct manifest *manifest, const struct template_choices *choices,
                           struct error *error)
{
    AUTO_FREE char *url = model_key_base_url(manifest, environ);
    const char *upstream = manifest->llm.main.upstream, *last = member_text(record, "base_url");
    char hash[HASH_SIZE];
    hash_bytes(url, strlen(url), hash);
    if (!last || !upstream || choices->upstream || text_equal(url, upstream))
        json_object_set_new(record, "base_url", json_text(hash));
    else if (choices->api && !choices->has_secret && !text_equal(hash, last))
        return fail(error,
                    "the agent's base URL has changed, and your key would still go to %s. Give --upstream once, with "
                    "the URL that the key is for",
                    upstream);
    return true;
}

static void mention_upgrade(const json_t *own, json_t *record)
{
    if (!upgrade_is_due(own) || member_flag(record, "upgrade_was_mentioned") || !isatty(STDERR_FILENO))
        return;
    say("this manifest is from an earlier release, so a refusal still needs a restart. "
        "`sharness-ai manifest upgrade` adds today's defaults, and keeps your edits");
    json_object_set_new(record, "upgrade_was_mentioned", json_true());
}

static bool save_record(const char *manifest_path, const json_t *record, struct error *error)
{
    AUTO_FREE char *path = record_path(manifest_path);
    AUTO_FREE char *text = must(json_dumps(record, JSON_COMPACT));
    return file_replace(path, text, strlen(text), 0600, error);
}

/* The manifest is saved first: a change that is carried in twice has no further effect. */
bool compile_manifest(const struct compilation *compilation, struct error *error)
{
    const char *path = compilation->path;
    __attribute__((unused)) AUTO_CLOSE int lock = manifest_lock(path, true);
    bool is_new = access(path, F_OK) < 0;
    AUTO_MANIFEST *before = is_new ? NULL : manifest_load(path, NULL, error);
    if (!is_new && !before)
        return false;
    AUTO(json_t) *own = before ? json_deep_copy(before->json) : json_object();
    AUTO(json_t) *record = before ? load_record(path, own, error) : json_pack("{s:i}", "format", RECORD_FORMAT);
    AUTO(json_t) *record_before = json_deep_copy(record);
    if (record && before)
        settle_toolchains(record, before, compilation);
    if (!record ||
        !(before ? follow_choices(record, compilation, error) && follow_toolchains(record, own, compilation, error)
                 : fill(record, compilation->choices, error)) ||
        !recompile(own, record, compilation, error))
        return false;
    AUTO_MANIFEST *after = manifest_from_json(own, error);
    if (!after)
        return fail_within(error, "%s is left as it was, because the result would be refused", path);
    if ((is_new && !compilation->check(after, path, compilation->context, error)) ||
        !check_base_url(record, after, &compilation->choices, error))
        return false;
    mention_upgrade(own, record);
    AUTO_FREE char *folder = path_parent(path);
    bool is_saved = before && json_equal(own, before->json);
    return (is_saved || (folder_make(folder, 0700, error) && manifest_save(path, own, error))) &&
           (json_equal(record, record_before) || save_record(path, record, error));
}
