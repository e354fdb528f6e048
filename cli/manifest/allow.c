/* manifest allow. */
#include "base/bounds.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/manifest/rewrite.h"
#include "cli/manifest/wishes.h"
#include "cli/session/deployed.h"
#include "manifest/ruleset.h"

enum { AMENDMENT_SECONDS = 60 };

struct allowance {
    json_t *rules;
    bool removes, is_now;
    const char *state, *session, *identity;
    struct list peers;
    struct control control;
};

static bool amend_session(const struct allowance *allowance, bool *has_changed, struct error *error)
{
    AUTO(json_t) *body = json_pack("{s:O}", allowance->removes ? "remove" : "add", allowance->rules);
    AUTO(json_t) *reply =
        call_wait(&allowance->control.peers[ROLE_LAUNCHER], "POST", "/v0/amendments", body, AMENDMENT_SECONDS, error);
    if (!reply)
        return fail_within(error, "nothing has changed");
    *has_changed = member_flag(reply, "changed");
    if (*has_changed)
        say("the running session's rules are now %s", member_text(reply, "amendment"));
    else if (!allowance->removes)
        say("the running session allows that already%s",
            ruleset_has_kind(allowance->rules, "paths")
                ? ". If the path is newer than the session, --remove it and add it again"
                : "");
    if (*has_changed && ruleset_has_kind(allowance->rules, "paths"))
        say("that holds for its later commands; the agent's own view of files changes with the next session");
    if (member_text(reply, "news") && *member_text(reply, "news"))
        say("%s", member_text(reply, "news"));
    return true;
}

/* Among several, so that a mistyped one is not taken for gone. */
static void say_absent(const json_t *manifest, const json_t *rules)
{
    const char *key;
    json_t *values;
    json_object_foreach ((json_t *)rules, key, values)
        for (size_t i = 0; i < json_array_size(values) && !text_equal(key, "callers") && !text_equal(key, "profiles");
             i++) {
            struct error ignored;
            AUTO(json_t) *one = json_pack("{s:[O]}", key, json_array_get(values, i));
            AUTO(json_t) *trial = json_deep_copy(manifest);
            AUTO_LIST words = {0};
            ruleset_describe(one, &words);
            if (ruleset_apply(trial, one, RULES_MERGE | RULES_REMOVE, &ignored) && json_equal(trial, manifest))
                say("the manifest has no rule to %s", words.items[0]);
        }
}

/* The session comes last, so that it does not change if the file could not. */
static bool apply(json_t *manifest, void *context, struct error *error)
{
    const struct allowance *allowance = context;
    AUTO(json_t) *before = json_deep_copy(manifest);
    /* The file gets the same rows as the session, so that the panel can take them back from both. */
    unsigned adding = allowance->is_now ? 0 : RULES_MERGE;
    if (!wishes_apply(manifest, allowance->rules, allowance->removes ? RULES_MERGE | RULES_REMOVE : adding, error))
        return false;
    if (allowance->removes && !json_equal(before, manifest))
        say_absent(before, allowance->rules);
    AUTO_MANIFEST *checked = allowance->is_now ? manifest_from_json(manifest, error) : NULL;
    bool has_changed = false;
    if (allowance->is_now && (!checked || !amend_session(allowance, &has_changed, error)))
        return false;
    return !allowance->removes || has_changed || !json_equal(before, manifest) ||
           fail(error, "there is no such rule to remove. A wider one may allow it: `sharness-ai why` names that");
}

/* Unless a file is named, it is the session's own. */
static bool reach_session(struct allowance *allowance, struct manifest_file *file, struct error *error)
{
    AUTO_FREE char *state = state_locate(allowance->state, file->workspace, error);
    if (!state || !control_open(state, allowance->session, &allowance->control, error) ||
        !ruleset_is_amendable(allowance->control.manifest, allowance->rules, error) ||
        !control_is_awake(&allowance->control, error))
        return false;
    if (file->given || file->operands.count)
        return true;
    AUTO(json_t) *hello =
        call_wait(&allowance->control.peers[ROLE_LAUNCHER], "GET", "/v0/hello", NULL, LIMIT_CALL_SECONDS, error);
    if (member_text(hello, "manifest_path"))
        list_add(&file->operands, member_text(hello, "manifest_path"));
    return hello != NULL;
}

/* The file stays as it is, since the certificates name its hash. */
static int amend_deployment(struct allowance *allowance, const struct manifest_file *file, bool trust)
{
    struct error error;
    if (!allowance->is_now || !file->given || !allowance->identity || !allowance->peers.count || trust ||
        allowance->state || allowance->session || file->workspace || file->operands.count)
        return say("deployed roles take --now with all of --manifest, --identity and --peer, and only the rules "
                   "besides"),
               EXIT_USAGE;
    if (!control_open_deployment(file->given, allowance->identity, &allowance->peers, &allowance->control, &error))
        return report(&error, EXIT_USAGE);
    if (!deployed_amend(&allowance->control, allowance->rules, allowance->removes, &error))
        return report(&error, EXIT_CHECK_FAILED);
    return 0;
}

static void allowance_free(struct allowance *allowance)
{
    json_decref(allowance->rules);
    list_free(&allowance->peers);
    control_close(&allowance->control);
}

static int run_allow(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    CLEANUP(wishes_free) struct wishes wishes = {0};
    CLEANUP(allowance_free) struct allowance allowance = {0};
    bool trust = false;
    struct flag flags[] = {
        [WISH_FLAGS] = MANIFEST_FILE_FLAGS(file),
        {"trust", .present = &trust},
        {"remove", .present = &allowance.removes},
        {"now", .present = &allowance.is_now},
        {"state", .value = &allowance.state},
        {"session", .value = &allowance.session},
        {"identity", .value = &allowance.identity},
        {"peer", .values = &allowance.peers},
        {0},
    };
    wishes_flags(&wishes, flags);
    struct error error;
    if (!options_parse(argc, argv, flags, &file.operands, false, &error) ||
        !(allowance.rules = wishes_rules(&wishes, &error)))
        return report(&error, EXIT_USAGE);
    if (!json_object_size(allowance.rules))
        return say("say what to allow: --help lists the options"), EXIT_USAGE;
    if (allowance.identity || allowance.peers.count)
        return amend_deployment(&allowance, &file, trust);
    if (!allowance.is_now && (allowance.state || allowance.session))
        return say("--state and --session go with --now"), EXIT_USAGE;
    if (allowance.is_now && !reach_session(&allowance, &file, &error))
        return report(&error, EXIT_CHECK_FAILED);
    enum edit_trust wanted = allowance.is_now ? TRUST_KEPT_IF_ANY : TRUST_UNTOUCHED;
    return edit_file(&file, apply, &allowance, trust ? TRUST_KEPT : wanted);
}

const struct command command_manifest_allow = {
    "manifest allow",
    MANIFEST_FILE_USAGE
    " [--trust] [--remove]\n"
    "         [--now [--state DIR] [--session ID] | --now --identity DIR --peer ROLE=ADDRESS...]\n" WISHES_USAGE,
    "Add a rule to a manifest or remove one, with --now in the running session too", run_allow};
