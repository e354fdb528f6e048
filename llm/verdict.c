#include "base/path.h"
#include "base/text.h"
#include "llm/trial.h"
#include "manifest/edit.h"
#include "manifest/models.h"

#include <string.h>

#define BASE64_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=\r\n"
#define SEARCH_TOOL "web_search"

void trial_refuse(struct trial *trial, struct refusal refusal)
{
    if (!trial->verdict->refusal.rule)
        trial->verdict->refusal = refusal;
}

void trial_refuse_unlisted(struct trial *trial, const char *rule, const char *flag, const char *noun, const char *name)
{
    if (json_array_size(json_object_get(trial->verdict->unlisted, rule + strlen("llm."))) < LIMIT_OFFERED_NAMES)
        edit_add(trial->verdict->unlisted, rule + strlen("llm."), json_text(name));
    trial->verdict->has_glob |= strchr(name, '*') != NULL;
    struct refusal refusal = {REFUSED, rule};
    refusal_suggest_flag(&refusal, flag, name);
    error_set(&refusal.error,
              "SHarness refused the %s %s: it is not in the manifest's %s. The person can allow it with: %s", noun,
              name, rule, refusal.remedy);
    trial_refuse(trial, refusal);
}

char *trial_read_name(struct trial *trial, const struct node *node, const char *what)
{
    char *name = outline_name(trial->body.outline, node, LIMIT_NAME_BYTES);
    if (!name)
        trial_refuse(trial,
                     refusal_of(MALFORMED, "body", "%s must be a string of at most %d bytes, with no control character",
                                what, LIMIT_NAME_BYTES));
    return name;
}

bool trial_is_list(struct trial *trial, const struct node *node, const char *what)
{
    if (!node_is(node, NODE_ARRAY))
        trial_refuse(trial, refusal_of(MALFORMED, "body", "%s must be a list", what));
    return node_is(node, NODE_ARRAY);
}

static void check_state(struct trial *trial, const char *what)
{
    if (!trial->rules->stored_state)
        trial_refuse(trial, refusal_of(REFUSED, "llm.stored_state",
                                       "SHarness refused the request: its %s uses what the provider has stored, which "
                                       "cannot be checked. The person can set llm.stored_state in the manifest.",
                                       what));
}

/* A glob for a family of models is not meant to grant what some of their names turn on. */
static void check_powers_in_name(struct trial *trial, const char *model)
{
    for (const char *const *glob = trial->body.grammar->searching_models; glob && *glob; glob++)
        if (glob_name(*glob, model))
            trial_check_server_tool(trial, SEARCH_TOOL);
    if (strstr(model, ROUTER_PRESET))
        check_state(trial, "preset");
}

/* The first model chooses the provider. */
static void check_model_name(struct trial *trial, const char *model, const struct target *target)
{
    struct verdict *verdict = trial->verdict;
    if (target) {
        verdict->model = text_copy(model);
        verdict->provider = target_provider(target, trial->rules, model);
    }
    if (json_array_size(json_object_get(verdict->used, "models")) == LIMIT_OFFERED_NAMES)
        return trial_refuse(
            trial, refusal_of(MALFORMED, "limit.body", "the request names more than %d models", LIMIT_OFFERED_NAMES));
    edit_add(verdict->used, "models", json_text(model));
    const struct provider_rules *provider = llm_provider(trial->rules, verdict->provider);
    if (provider_fit(provider, model)) {
        if (!list_has(&provider->models, model))
            check_powers_in_name(trial, model);
    } else if (!verdict->provider) {
        trial_refuse_unlisted(trial, "llm.models", "--model", "model", model);
    } else {
        trial_refuse(trial, refusal_of(REFUSED, "llm.models",
                                       "SHarness refused the model %s: it is not in the manifest's "
                                       "llm.providers[%zu].models. The person can add it there.",
                                       model, verdict->provider - 1));
    }
}

static void check_model(struct trial *trial, const struct node *node, const struct target *target)
{
    AUTO_FREE char *model = trial_read_name(trial, node, "model");
    const char *prefix = trial->body.grammar->model_prefix;
    if (model)
        check_model_name(trial, model + (prefix && text_starts(model, prefix) ? strlen(prefix) : 0), target);
}

static uint64_t as_count(double value, double most)
{
    return value >= 1 ? (uint64_t)(value < most ? value : most) : 0;
}

static void check_limit(struct trial *trial, const struct node *node, const char *key)
{
    long long limit = trial->rules->max_tokens;
    double value = outline_number(trial->body.outline, node);
    trial->verdict->output_limit += as_count(value, INT32_MAX);
    if (limit != ABSENT && !(value >= trial->body.grammar->least_limit && value <= (double)limit))
        trial_refuse(trial, refusal_of(REFUSED, "llm.max_tokens",
                                       "SHarness refused the request: its %s must be a number from %d to %lld. The "
                                       "person can raise or remove llm.max_tokens in the manifest.",
                                       key, trial->body.grammar->least_limit, limit));
}

static void check_copies(struct trial *trial, const struct node *node, const char *key)
{
    trial->verdict->copies = as_count(outline_number(trial->body.outline, node), UINT16_MAX);
    if (trial->rules->max_tokens != ABSENT && outline_number(trial->body.outline, node) != 1)
        trial_refuse(trial, refusal_of(REFUSED, "llm.max_tokens",
                                       "SHarness refused the request: its %s must be 1, since the manifest's "
                                       "llm.max_tokens is for the whole reply.",
                                       key));
}

void trial_check_other_model(struct trial *trial, const struct node *object)
{
    const struct node *model = select_member(&trial->body, object, "model");
    const struct node *limit = select_member(&trial->body, object, "max_tokens");
    if (model)
        check_model(trial, model, NULL);
    if (limit)
        check_limit(trial, limit, "max_tokens");
}

/* "default" leaves the choice to the provider, so it counts as a model of that name. */
static void check_fallback(struct trial *trial, const struct node *node)
{
    if (select_member(&trial->body, node, "model"))
        trial_check_other_model(trial, node);
    else
        check_model(trial, node, NULL);
}

static void check_models(struct trial *trial, const struct node *node)
{
    if (node->type != NODE_ARRAY)
        return check_fallback(trial, node);
    EACH_CHILD (fallback, node)
        check_fallback(trial, fallback);
}

static void check_url(struct trial *trial, const struct node *node, const struct list *globs, const char *rule)
{
    AUTO_FREE char *url = outline_name(trial->body.outline, node, LIMIT_URL_BYTES);
    if (!url || !llm_allows_url(globs, url))
        trial_refuse(trial, refusal_of(REFUSED, rule,
                                       "SHarness refused the request: it would make the provider contact %.200s, past "
                                       "sharness.net. The person can list that URL under %s in the manifest.",
                                       url ? url : "a URL", rule));
}

static bool is_inline(const struct trial *trial, const struct node *node, bool may_be_base64)
{
    if (!node_is(node, NODE_STRING))
        return false;
    AUTO_BUFFER scratch = {0};
    size_t length, plain = 0;
    const char *value = outline_string(trial->body.outline, node, &scratch, &length);
    while (may_be_base64 && plain < length && value[plain] && strchr(BASE64_CHARACTERS, value[plain]))
        plain++;
    return (may_be_base64 && plain == length) || (length > strlen("data:") && !memcmp(value, "data:", strlen("data:")));
}

static void check_source(struct trial *trial, const struct node *node, bool may_be_base64)
{
    if (node->type == NODE_OBJECT)
        node = select_member(&trial->body, node, "url");
    if (!is_inline(trial, node, may_be_base64))
        check_url(trial, node, &trial->rules->url_sources, "llm.url_sources");
}

static void check_servers(struct trial *trial, const struct node *list)
{
    if (!trial_is_list(trial, list, "mcp_servers"))
        return;
    EACH_CHILD (server, list)
        check_url(trial, select_member(&trial->body, server, "url"), &trial->rules->mcp_servers, "llm.mcp_servers");
}

static bool is_false(const struct trial *trial, const struct node *node)
{
    return node_is(node, NODE_BOOLEAN) && trial->body.outline->text[node->start] == 'f';
}

static void check_plugins(struct trial *trial, const struct node *list)
{
    if (!trial_is_list(trial, list, "plugins"))
        return;
    EACH_CHILD (plugin, list) {
        AUTO_FREE char *id = trial_read_name(trial, select_member(&trial->body, plugin, "id"), "a plugin's id");
        if (id && !is_false(trial, select_member(&trial->body, plugin, "enabled")))
            trial_check_server_tool(trial, id);
    }
}

static const char *name_of(const struct place *place)
{
    const char *const *last = place->path;
    while (last[1])
        last++;
    return place->name ? place->name : *last;
}

static void check_place(void *context, const struct place *place, const struct node *node)
{
    struct trial *trial = context;
    bool is_off = is_false(trial, node);
    if ((is_off && (place->meaning == IS_STATE || place->meaning == IS_SERVER_TOOL)) ||
        (!trial->generates && place->meaning >= IS_LIMIT && place->meaning <= IS_COPIES))
        return;
    trial->has_limit |= place->meaning == IS_LIMIT;
    switch (place->meaning) {
    case IS_MODEL:
        return check_model(trial, node, NULL);
    case IS_MODELS:
        return check_models(trial, node);
    case IS_LIMIT:
    case IS_OTHER_LIMIT:
        return check_limit(trial, node, name_of(place));
    case IS_COPIES:
        return check_copies(trial, node, name_of(place));
    case IS_TOOLS:
        return trial_check_tools(trial, node);
    case IS_ADDED_TOOL:
        return trial_check_added_tool(trial, node);
    case IS_SERVER_TOOL:
        return trial_check_server_tool(trial, place->name);
    case IS_PLUGINS:
        return check_plugins(trial, node);
    case IS_MCP_SERVERS:
        return check_servers(trial, node);
    case IS_MCP_SERVER:
        return check_url(trial, node, &trial->rules->mcp_servers, "llm.mcp_servers");
    case IS_SOURCE:
    case IS_SOURCE_OR_BASE64:
        return check_source(trial, node, place->meaning == IS_SOURCE_OR_BASE64);
    case IS_STATE:
        return check_state(trial, name_of(place));
    default:
        abort();
    }
}

/* With the person's token, a request to a stranger's project could be logged there. */
static void check_project(struct trial *trial, const struct target *target)
{
    const char *project = llm_provider(trial->rules, trial->verdict->provider)->project;
    if (project && *target->project && !text_equal(project, target->project))
        trial_refuse(trial, refusal_of(REFUSED, "llm.project",
                                       "SHarness refused the project %s: the manifest's llm section names %s.",
                                       target->project, project));
}

static void check_body(struct trial *trial, const struct target *target)
{
    const struct place *places = trial->body.grammar->request;
    if (*target->model)
        check_model_name(trial, target->model, target);
    else
        check_model(trial, select_member(&trial->body, trial->body.outline->nodes, "model"), target);
    check_project(trial, target);
    select_places(&trial->body, places, IS_MODEL, IS_STATE, check_place, trial);
    while (places->meaning != IS_LIMIT)
        places++;
    if (trial->generates && !trial->has_limit)
        check_limit(trial, NULL, name_of(places));
}

void verdict_judge(struct verdict *verdict, const struct llm_rules *rules, const struct target *target,
                   struct outline *body)
{
    *verdict = (struct verdict){.tools = json_object(), .unlisted = json_object(), .used = json_object()};
    struct trial trial = {verdict, rules, {body, target->dialect->grammar}, target->purpose == FOR_MESSAGE};
    if (node_is(body->nodes, NODE_OBJECT))
        check_body(&trial, target);
    else
        trial_refuse(&trial, refusal_of(MALFORMED, "body", "the request's body must be a JSON object"));
    /* The provider may take the other one. It comes first, since it may be the cause of another refusal. */
    if (body->repeated_key)
        verdict->refusal = refusal_of(
            REFUSED, "body.duplicate",
            "SHarness refused the request: one of its objects has the key \"%s\" twice, or in another spelling",
            body->repeated_key);
    verdict->is_allowed = !verdict->refusal.rule;
}

bool verdict_still_holds(const struct verdict *verdict, const struct llm_rules *rules)
{
    AUTO_LIST models = {0};
    AUTO_LIST types = {0};
    member_list(verdict->used, "models", &models);
    member_list(verdict->used, "server_tools", &types);
    bool holds = true;
    for (size_t i = 0; i < models.count; i++)
        holds &= provider_fit(llm_provider(rules, verdict->provider), models.items[i]) > 0;
    for (size_t i = 0; i < types.count; i++)
        holds &= llm_allows_server_tool(rules, types.items[i]);
    const char *name;
    json_t *hashes;
    json_object_foreach (verdict->tools, name, hashes) {
        for (size_t i = 0; i == 0 || i < json_array_size(hashes); i++) {
            const json_t *hash = json_is_array(hashes) ? json_array_get(hashes, i) : hashes;
            holds &= llm_judge_tool(rules, name, json_string_value(hash)) == TOOL_ALLOWED;
        }
    }
    return holds;
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->model);
    json_decref(verdict->tools);
    json_decref(verdict->unlisted);
    json_decref(verdict->used);
    *verdict = (struct verdict){0};
}
