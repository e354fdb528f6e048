#include "cli/session/deployed.h"

#include "base/bounds.h"
#include "base/text.h"
#include "launcher/rules/amend.h"
#include "manifest/ruleset.h"

static const enum role_id amended_roles[] = {ROLE_NET, ROLE_LLM};

/* NULL if the role has none. */
static json_t *part_for(enum role_id role, const json_t *rules)
{
    static const struct {
        const char *key;
        enum role_id role;
    } holders[] = {{"hosts", ROLE_NET}, {"models", ROLE_LLM}, {"tools", ROLE_LLM}, {"server_tools", ROLE_LLM}};
    AUTO(json_t) *part = json_object();
    for (size_t i = 0; i < COUNT(holders); i++)
        if (holders[i].role == role && json_object_get(rules, holders[i].key))
            json_object_set(part, holders[i].key, json_object_get(rules, holders[i].key));
    return json_object_size(part) ? TAKE(part) : NULL;
}

static bool check(const struct control *control, const json_t *rules, struct error *error)
{
    if (ruleset_has_kind(rules, "paths") || ruleset_has_kind(rules, "ports"))
        return fail(error, "paths and ports change only in a session that a launcher runs");
    if (json_dumpb(rules, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) > LIMIT_AMENDMENT_BYTES)
        return fail(error, "an amendment may have at most %zu bytes", LIMIT_AMENDMENT_BYTES);
    for (size_t i = 0; i < COUNT(amended_roles); i++) {
        const char *name = role_name(amended_roles[i]);
        AUTO(json_t) *part = part_for(amended_roles[i], rules);
        if (part && control->peers[amended_roles[i]].endpoint.kind == ENDPOINT_NONE)
            return fail(error, "sharness.%s holds these rules: give --peer %s=ADDRESS", name, name);
    }
    return ruleset_is_amendable(control->manifest, rules, error);
}

static bool amend(const struct peer *peer, const json_t *part, bool removes, struct error *error)
{
    AUTO(json_t) *hello = call_wait(peer, "GET", "/v0/hello", NULL, LIMIT_CALL_SECONDS, error);
    if (!hello)
        return false;
    const char *latest = member_text(hello, member_text(hello, "amendment") ? "amendment" : "manifest");
    AUTO(json_t) *amendment =
        json_pack("{s:i, s:s*, s:O}", "sharness_amendment", 1, "previous", latest, removes ? "remove" : "add", part);
    AUTO(json_t) *reply = call_wait(peer, "POST", "/v0/amendments", amendment, LIMIT_CALL_SECONDS, error);
    if (member_text(reply, "amendment"))
        say("the rules of sharness.%s are now %s", role_name(peer->role), member_text(reply, "amendment"));
    return reply != NULL;
}

bool deployed_amend(const struct control *control, const json_t *rules, bool removes, struct error *error)
{
    if (!check(control, rules, error))
        return false;
    AUTO_LIST failures = {0};
    for (size_t i = 0; i < COUNT(amended_roles); i++) {
        AUTO(json_t) *part = part_for(amended_roles[i], rules);
        if (part && !amend(&control->peers[amended_roles[i]], part, removes, error))
            list_printf(&failures, "sharness.%s did not take it: %s", role_name(amended_roles[i]), error->text);
    }
    AUTO_FREE char *all = list_join(&failures, "; ");
    return !failures.count || fail(error, "%s", all);
}
