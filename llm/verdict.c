#include "llm/verdict.h"

#include "base/path.h"
#include "base/text.h"
#include "llm/tool_hash.h"
#include "manifest/edit.h"
#include "manifest/models.h"

#include <string.h>

enum { MALFORMED = 400, REFUSED = 403 };

struct trial {
    struct verdict *verdict;
    const struct llm_rules *rules;
    struct outline *body;
};

/* Tools whose schema is the provider's, but which the client runs. */
static const char *const client_tool_types[] = {"custom", "bash_2*", "text_editor_2*", "computer_2*", "memory_2*"};

/* The first refusal stands. */
static void refuse(struct trial *trial, struct refusal refusal)
{
    if (!trial->verdict->refusal.rule)
        trial->verdict->refusal = refusal;
}

/* Refuses what `manifest allow` can add. */
static void refuse_unlisted(struct trial *trial, const char *rule, const char *flag, const char *noun, const char *name)
{
    if (json_array_size(json_object_get(trial->verdict->unlisted, rule + strlen("llm."))) < LIMIT_OFFERED_NAMES)
        edit_add(trial->verdict->unlisted, rule + strlen("llm."), json_text(name));
    trial->verdict->has_glob |= strchr(name, '*') != NULL;
    struct refusal refusal = {REFUSED, rule};
    refusal_suggest_flag(&refusal, flag, name);
    error_set(&refusal.error,
              "SHarness refused the %s %s: it is not in the manifest's %s. The person can allow it with: %s", noun,
              name, rule, refusal.remedy);
    refuse(trial, refusal);
}

static const struct node *member(struct trial *trial, const struct node *object, const char *key)
{
    const struct node *value = outline_member(trial->body, object, key);
    return node_is(value, NODE_NULL) ? NULL : value;
}

static char *read_name(struct trial *trial, const struct node *node, const char *what)
{
    char *name = outline_name(trial->body, node, LIMIT_NAME_BYTES);
    if (!name)
        refuse(trial,
               refusal_of(MALFORMED, "body", "%s must be a string of at most %d bytes, with no control character", what,
                          LIMIT_NAME_BYTES));
    return name;
}

static const struct node *read_list(struct trial *trial, const char *key)
{
    const struct node *list = member(trial, trial->body->nodes, key);
    if (!list || node_is(list, NODE_ARRAY))
        return list;
    refuse(trial, refusal_of(MALFORMED, "body", "%s must be a list", key));
    return NULL;
}

static void check_model(struct trial *trial, const struct node *node)
{
    AUTO_FREE char *model = read_name(trial, node, "model");
    if (model)
        json_array_append_new(json_object_get(trial->verdict->used, "models"), json_text(model));
    if (model && !llm_allows_model(trial->rules, model))
        refuse_unlisted(trial, "llm.models", "--model", "model", model);
    if (!trial->verdict->model)
        trial->verdict->model = TAKE(model);
}

static void check_max_tokens(struct trial *trial, const struct node *node)
{
    long long limit = trial->rules->max_tokens;
    if (limit != ABSENT && !(outline_number(trial->body, node) <= (double)limit))
        refuse(trial, refusal_of(REFUSED, "llm.max_tokens",
                                 "SHarness refused the request: its max_tokens must be a number of "
                                 "at most %lld. The person can raise llm.max_tokens in the manifest.",
                                 limit));
}

/* A fallback or an adviser is another model at work. */
static void check_other_model(struct trial *trial, const struct node *object)
{
    const struct node *model = member(trial, object, "model"), *max_tokens = member(trial, object, "max_tokens");
    if (model)
        check_model(trial, model);
    if (max_tokens)
        check_max_tokens(trial, max_tokens);
}

static void check_client_tool(struct trial *trial, const struct node *tool)
{
    AUTO_FREE char *name = read_name(trial, member(trial, tool, "name"), "a tool's name");
    if (!name)
        return;
    char hash[HASH_SIZE];
    tool_hash(trial->body, tool, hash);
    AUTO(json_t) *valid_name = json_text(name);
    json_object_set_new(trial->verdict->tools, json_string_value(valid_name), json_string(hash));
    enum tool_verdict verdict = llm_judge_tool(trial->rules, name, hash);
    if (verdict == TOOL_CHANGED)
        refuse(trial,
               refusal_of(
                   REFUSED, "llm.tools",
                   "SHarness refused the tool %s: its definition is now %s, which is not the "
                   "one pinned in the manifest's llm.tools. The person can pin it again with: sharness-ai manifest pin",
                   name, hash));
    else if (verdict != TOOL_ALLOWED)
        refuse_unlisted(trial, "llm.tools", "--tool", "tool", name);
}

static void check_tool(struct trial *trial, const struct node *tool)
{
    const struct node *type_node = member(trial, tool, "type");
    AUTO_FREE char *type = type_node ? read_name(trial, type_node, "a tool's type") : text_copy("custom");
    if (!type)
        return;
    for (size_t i = 0; i < COUNT(client_tool_types); i++)
        if (glob_name(client_tool_types[i], type))
            return check_client_tool(trial, tool);
    json_array_append_new(json_object_get(trial->verdict->used, "server_tools"), json_text(type));
    if (!llm_allows_server_tool(trial->rules, type))
        refuse_unlisted(trial, "llm.server_tools", "--server-tool", "provider-run tool", type);
    check_other_model(trial, tool);
}

static void check_url(struct trial *trial, const struct node *holder, const struct list *globs, const char *rule)
{
    AUTO_FREE char *url = outline_name(trial->body, member(trial, holder, "url"), LIMIT_URL_BYTES);
    if (!url || !llm_allows_url(globs, url))
        refuse(trial, refusal_of(REFUSED, rule,
                                 "SHarness refused the request: it would make the provider contact %.200s, past "
                                 "sharness.net. The person can list that URL under %s in the manifest.",
                                 url ? url : "a URL", rule));
}

/* A URL source counts wherever it is, but for the arguments of a tool call, which are only data. */
static void check_sources(struct trial *trial, const struct node *node) /* NOLINT(misc-no-recursion) */
{
    if (node->type == NODE_ARRAY) {
        EACH_CHILD (child, node)
            check_sources(trial, child);
    }
    if (node->type != NODE_OBJECT)
        return;
    EACH_KEY (key, node) {
        if (outline_equals(trial->body, key, "input") || outline_equals(trial->body, key, "input_schema") ||
            outline_equals(trial->body, key, "input_examples"))
            continue;
        if (outline_equals(trial->body, key, "source") && outline_has(trial->body, key + 1, "type", "url"))
            check_url(trial, key + 1, &trial->rules->url_sources, "llm.url_sources");
        check_sources(trial, key + 1);
    }
}

static void check_body(struct trial *trial, bool generates)
{
    const struct node *root = trial->body->nodes, *fallbacks = member(trial, root, "fallbacks");
    check_model(trial, member(trial, root, "model"));
    if (generates)
        check_max_tokens(trial, member(trial, root, "max_tokens"));
    EACH_CHILD (fallback, fallbacks)
        check_other_model(trial, fallback);
    const struct node *tools = read_list(trial, "tools"), *servers = read_list(trial, "mcp_servers");
    size_t count = 0;
    EACH_CHILD (tool, tools) {
        if (++count > LIMIT_TOOLS)
            return refuse(trial,
                          refusal_of(MALFORMED, "limit.body", "the request has more than %d tools", LIMIT_TOOLS));
        check_tool(trial, tool);
    }
    EACH_CHILD (server, servers)
        check_url(trial, server, &trial->rules->mcp_servers, "llm.mcp_servers");
    check_sources(trial, root);
}

void verdict_judge(struct verdict *verdict, const struct llm_rules *rules, struct outline *body, bool generates)
{
    *verdict = (struct verdict){
        .tools = json_object(), .unlisted = json_object(), .used = json_pack("{s:[], s:[]}", "models", "server_tools")};
    struct trial trial = {verdict, rules, body};
    if (node_is(body->nodes, NODE_OBJECT))
        check_body(&trial, generates);
    else
        refuse(&trial, refusal_of(MALFORMED, "body", "the request's body must be a JSON object"));
    /* The provider may take the other one. */
    if (body->repeated_key)
        refuse(&trial, refusal_of(REFUSED, "body.duplicate",
                                  "SHarness refused the request: one of its objects has the key \"%s\" twice",
                                  body->repeated_key));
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
        holds &= llm_allows_model(rules, models.items[i]);
    for (size_t i = 0; i < types.count; i++)
        holds &= llm_allows_server_tool(rules, types.items[i]);
    const char *name;
    json_t *hash;
    json_object_foreach (verdict->tools, name, hash)
        holds &= llm_judge_tool(rules, name, json_string_value(hash)) == TOOL_ALLOWED;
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
