/* The person's commands to a running sharness.kms. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/secrets/sealing.h"
#include "launcher/session/state.h"

#include <stdio.h>
#include <string.h>

/* Making an RSA-4096 key takes an unpredictable time. */
enum { WAIT_SECONDS = 300 };

/* A session on this machine, or a kms that runs as a service. */
struct target {
    const char *state, *workspace, *session;
    const char *manifest, *identity, *peer;
};

#define TARGET_USAGE                                                                                                   \
    "\n         [--state DIR | --workspace DIR] [--session ID]"                                                        \
    "\n         or, for a service: --manifest FILE --identity DIR --peer kms=ADDRESS"
/* clang-format off */
#define TARGET_FLAGS(target) \
    {"state", .value = &(target).state}, {"workspace", .value = &(target).workspace}, \
    {"session", .value = &(target).session}, {"manifest", .value = &(target).manifest}, \
    {"identity", .value = &(target).identity}, {"peer", .value = &(target).peer}, {0}
/* clang-format on */

static bool open_target(const struct target *target, struct control *control, struct error *error)
{
    if (target->manifest && target->identity && target->peer) {
        AUTO_LIST peers = {0};
        list_add(&peers, target->peer);
        return control_open_deployment(target->manifest, target->identity, &peers, control, error);
    }
    if (target->manifest || target->identity || target->peer)
        return fail(error, "a service needs all of --manifest FILE, --identity DIR and --peer kms=ADDRESS");
    AUTO_FREE char *state = state_locate(target->state, target->workspace, error);
    return state && control_open(state, target->session, control, error);
}

/* Takes over `body`. NULL once it has said why. */
static json_t *ask(const struct target *target, const char *path, json_t *body)
{
    AUTO(json_t) *owned = body;
    AUTO_CONTROL control = {0};
    struct error error = {"the session's manifest has no kms"};
    json_t *reply = open_target(target, &control, &error) && control.manifest->has[ROLE_KMS]
                        ? call_wait(&control.peers[ROLE_KMS], body ? "POST" : "GET", path, owned, WAIT_SECONDS, &error)
                        : NULL;
    if (!reply)
        say("%s", error.text);
    return reply;
}

static int run_public(int argc, char **argv)
{
    struct target target = {0};
    bool as_json = false;
    const struct flag flags[] = {{"json", .present = &as_json}, TARGET_FLAGS(target)};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    AUTO(json_t) *reply = ask(&target, "/v0/identity", NULL);
    if (reply && as_json)
        json_print(reply);
    else if (reply)
        puts(member_text(reply, "k1"));
    return reply ? 0 : EXIT_CHECK_FAILED;
}

static int run_list(int argc, char **argv)
{
    struct target target = {0};
    bool as_json = false;
    const struct flag flags[] = {{"json", .present = &as_json}, TARGET_FLAGS(target)};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    AUTO(json_t) *reply = ask(&target, "/v0/secrets", NULL);
    if (reply && as_json)
        json_print(reply);
    const json_t *rows = as_json ? NULL : json_object_get(reply, "secrets");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("%-24s %-7s %-13s uses: %lld\n", member_text(row, "name"), member_text(row, "kind"),
               member_flag(row, "held") ? member_text(row, "memory") : "missing", member_integer(row, "uses", 0));
    }
    return reply ? 0 : EXIT_CHECK_FAILED;
}

static int run_import(int argc, char **argv)
{
    struct target target = {0};
    const char *name = NULL;
    const struct flag flags[] = {{"name", .value = &name}, TARGET_FLAGS(target)};
    AUTO_LIST operands = {0};
    struct error error;
    if (!options_parse(argc, argv, flags, &operands, false, &error))
        return report(&error, EXIT_USAGE);
    AUTO_ENVELOPE envelope = {0};
    int status = sealing_read(&operands, &envelope);
    if (status)
        return status;
    AUTO_FREE char *code = envelope_code(&envelope);
    AUTO(json_t) *reply =
        ask(&target, "/v0/import", json_pack("{s:s, s:o*}", "code", code, "name", name ? json_text(name) : NULL));
    if (reply)
        say("the session now holds %s, from %s%s", member_text(reply, "name"), member_text(reply, "from"),
            member_flag(reply, "replaced") ? "; it replaces the earlier value" : "");
    return reply ? 0 : EXIT_CHECK_FAILED;
}

static int run_seal_to(int argc, char **argv)
{
    struct target target = {0};
    const char *to = NULL, *expires = NULL;
    bool as_link = false, as_qr = false;
    const struct flag flags[] = {{"to", .value = &to, .required = true},
                                 {"expires", .value = &expires},
                                 {"link", .present = &as_link},
                                 {"qr", .present = &as_qr},
                                 TARGET_FLAGS(target)};
    AUTO_LIST names = {0};
    AUTO_KEYSET recipient = {0};
    long seconds;
    struct error error;
    tls_initialise();
    if (!options_parse(argc, argv, flags, &names, false, &error) || !sealing_lifetime(expires, &seconds, &error) ||
        !sealing_keyset(to, &recipient, &error))
        return report(&error, EXIT_USAGE);
    if (names.count != 1 || (as_link && as_qr))
        return say("name one secret, and give at most one of --link and --qr"), EXIT_USAGE;
    AUTO(json_t) *reply = ask(&target, "/v0/seal_to",
                              json_pack("{s:o, s:s, s:I}", "name", json_text(names.items[0]), "to", recipient.line,
                                        "expires_s", (json_int_t)seconds));
    const char *code = member_text(reply, "code");
    AUTO_ENVELOPE envelope = {0};
    if (code && !envelope_parse(code, strlen(code), &envelope, &error))
        return report(&error, EXIT_CHECK_FAILED);
    return code ? sealing_print(&envelope, as_link, as_qr) : EXIT_CHECK_FAILED;
}

static int run_destroy(int argc, char **argv)
{
    struct target target = {0};
    bool all = false;
    const struct flag flags[] = {{"all", .present = &all}, TARGET_FLAGS(target)};
    AUTO_LIST names = {0};
    struct error error;
    if (!options_parse(argc, argv, flags, &names, false, &error))
        return report(&error, EXIT_USAGE);
    if (names.count != (all ? 0 : 1))
        return say("name one secret or vault, or give --all"), EXIT_USAGE;
    AUTO(json_t) *reply =
        ask(&target, "/v0/destroy",
            all ? json_pack("{s:b}", "all", 1) : json_pack("{s:o}", "name", json_text(names.items[0])));
    AUTO_LIST destroyed = {0};
    member_list(reply, "destroyed", &destroyed);
    AUTO_FREE char *joined = list_join(&destroyed, ", ");
    if (reply)
        say("destroyed %s%s", destroyed.count ? joined : "no secret, since none was held",
            member_flag(reply, "identity") ? "; the identity is gone too" : "");
    return reply ? 0 : EXIT_CHECK_FAILED;
}

const struct command command_kms_public = {"kms public", "[--json]" TARGET_USAGE,
                                           "Print the k1 line that secrets for a running session are sealed to",
                                           run_public};
const struct command command_kms_list = {"kms list", "[--json]" TARGET_USAGE,
                                         "Show which secrets a running session holds, without their values", run_list};
const struct command command_kms_import = {"kms import", "[--name NAME] FILE" TARGET_USAGE,
                                           "Give a running session a sealed secret or vault key", run_import};
const struct command command_kms_seal_to = {"kms seal_to",
                                            "--to K1FILE [--expires 1d|never] [--link | --qr] NAME" TARGET_USAGE,
                                            "Seal one of a running session's secrets to another identity", run_seal_to};
const struct command command_kms_destroy = {"kms destroy", "NAME | --all" TARGET_USAGE,
                                            "Wipe one of a running session's secrets, or all and its identity",
                                            run_destroy};
