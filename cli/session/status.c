/* status. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/page/page.h"
#include "launcher/session/state.h"

enum { STATUS_SECONDS = 5, LAUNCHER_SECONDS = 1 };

static json_t *ask_role(const struct control *control, enum role_id role)
{
    struct error error;
    AUTO(json_t) *hello = call_wait(&control->peers[role], "GET", "/v0/hello", NULL, STATUS_SECONDS, &error);
    AUTO(json_t) *rules =
        hello ? call_wait(&control->peers[role], "GET", "/v0/policy", NULL, STATUS_SECONDS, &error) : NULL;
    if (!rules)
        return json_pack("{s:s, s:b, s:o}", "role", role_name(role), "ok", false, "problem", json_text(error.text));
    const struct policy *expected = &manifest_daemon(control->manifest, role)->policy;
    const char *manifest = member_text(hello, "manifest"), *policy = member_text(rules, "hash");
    bool agrees = text_equal(manifest, control->manifest->hash) && text_equal(policy, expected->hash);
    return json_pack("{s:s, s:b, s:s, s:s, s:s*, s:s*}", "role", role_name(role), "ok", agrees, "manifest",
                     manifest ? manifest : "none", "policy", policy ? policy : "none", "amendment",
                     member_text(hello, "amendment"), "problem", agrees ? NULL : "these are not the session's hashes");
}

struct target {
    const char *state, *workspace, *session, *manifest, *identity;
    struct list peers;
};

static bool was_named(const struct target *target, enum role_id role)
{
    return !target->manifest || environment_get(&target->peers, role_name(role));
}

static json_t *ask_session(const struct target *target, const char *state, const char *id, struct error *error)
{
    AUTO_CONTROL control = {0};
    if (!(target->manifest
              ? control_open_deployment(target->manifest, target->identity, &target->peers, &control, error)
              : control_open(state, id, &control, error)))
        return NULL;
    json_t *roles = json_array();
    bool well = true;
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++) {
        if (!control.manifest->has[role] || !was_named(target, role))
            continue;
        json_t *answer = ask_role(&control, role);
        const json_t *first = json_array_size(roles) ? json_array_get(roles, 0) : answer;
        const char *own = member_text(answer, "amendment"), *others = member_text(first, "amendment");
        /* Deployed roles each have a chain of their own. */
        if (!target->manifest && member_flag(answer, "ok") && member_flag(first, "ok") && own != others &&
            !text_equal(own, others))
            json_object_update_new(answer, json_pack("{s:b, s:s}", "ok", false, "problem",
                                                     "its latest amendment is not that of the other roles"));
        well = well && member_flag(answer, "ok");
        json_array_append_new(roles, answer);
    }
    struct error ignored;
    AUTO(json_t) *launcher =
        call_wait(&control.peers[ROLE_LAUNCHER], "GET", "/v0/hello", NULL, LAUNCHER_SECONDS, &ignored);
    return json_pack("{s:o, s:b, s:s, s:s, s:s*, s:O*, s:o}", "session", json_text(id), "ok", well, "id",
                     control.manifest->id, "manifest", control.manifest->hash, "amendment",
                     target->manifest ? NULL : member_text(json_array_get(roles, 0), "amendment"), "ports",
                     json_object_get(launcher, "ports"), "roles", roles);
}

static void print_session(const json_t *session)
{
    print_line(stdout, "Session %s of %s, manifest %s", member_text(session, "session"), member_text(session, "id"),
               member_text(session, "manifest"));
    if (member_text(session, "amendment"))
        print_line(stdout, "  amended to %s", member_text(session, "amendment"));
    const json_t *ports = json_object_get(session, "ports"), *roles = json_object_get(session, "roles");
    for (size_t i = 0; i < json_array_size(ports); i++)
        print_line(stdout, "  %s", json_string_value(json_array_get(ports, i)));
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const json_t *role = json_array_get(roles, i);
        print_line(stdout, "  %-5s %s%s", member_text(role, "role"), member_flag(role, "ok") ? "live" : "FAULT: ",
                   member_flag(role, "ok") ? "" : member_text(role, "problem"));
        if (member_text(role, "manifest")) {
            print_line(stdout, "        manifest %s", member_text(role, "manifest"));
            print_line(stdout, "        policy   %s", member_text(role, "policy"));
        }
        if (member_text(role, "amendment") && !member_text(session, "amendment"))
            print_line(stdout, "        amended to %s", member_text(role, "amendment"));
    }
}

static int show_status(const struct target *target, bool as_json)
{
    struct error error;
    if (!target->manifest != !target->identity || !target->manifest != !target->peers.count)
        return say("a deployment takes all of --manifest, --identity and --peer"), EXIT_USAGE;
    AUTO_FREE char *state = state_locate(target->state, target->workspace, &error);
    if (!state)
        return report(&error, EXIT_USAGE);
    AUTO_LIST ids = {0};
    if (target->session || target->manifest)
        list_add(&ids, target->manifest ? "deployed" : target->session);
    else
        state_sessions(state, &ids);
    if (!ids.count)
        say("no session is running in %s: run this in the session's workspace, or give its --state", state);
    AUTO(json_t) *sessions = json_array();
    bool well = ids.count > 0;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(json_t) *session = ask_session(target, state, ids.items[i], &error);
        well = well && member_flag(session, "ok");
        if (!session)
            say("%s", error.text);
        else if (json_array_append(sessions, session) == 0 && !as_json)
            print_session(session);
    }
    AUTO(json_t) *result = json_pack("{s:O}", "sessions", sessions);
    if (as_json)
        json_print_ascii(result);
    return well ? 0 : EXIT_CHECK_FAILED;
}

static int run_status(int argc, char **argv)
{
    struct target target = {0};
    bool as_json = false;
    const struct flag flags[] = {
        {"state", .value = &target.state},       {"workspace", .value = &target.workspace},
        {"session", .value = &target.session},   {"manifest", .value = &target.manifest},
        {"identity", .value = &target.identity}, {"peer", .values = &target.peers},
        {"json", .present = &as_json},           {0},
    };
    struct error error;
    int status = options_parse(argc, argv, flags, NULL, false, &error) ? show_status(&target, as_json)
                                                                       : report(&error, EXIT_USAGE);
    list_free(&target.peers);
    return status;
}

const struct command command_status = {"status",
                                       "[--state DIR | --workspace DIR] [--session ID] [--json]\n"
                                       "         | --manifest FILE --identity DIR --peer ROLE=ADDRESS... [--json]",
                                       "Show each running session's live roles and the hashes that they report",
                                       run_status};
