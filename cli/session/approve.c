/* sharness-ai approve: shows what waits for the person, in any role, and takes their answer. */
#include "base/bounds.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/session/deployed.h"
#include "launcher/session/state.h"
#include "manifest/ruleset.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { LOOK_AGAIN_MS = 200, LONGEST_ANSWER = 64, LAUNCHER_SECONDS = 1 };
enum choice { CHOICE_NO, CHOICE_ONCE, CHOICE_SESSION, CHOICE_ALWAYS, CHOICE_COUNT };

static const char *const choice_names[CHOICE_COUNT] = {"no", "once", "session", "always"};

static const enum role_id asking_roles[] = {ROLE_BASH, ROLE_KMS, ROLE_NET, ROLE_LLM, ROLE_LAUNCHER};

struct arguments {
    const char *state, *workspace, *session, *manifest, *identity, *allow, *deny, *span;
    struct list peers;
    bool list, json, watch;
};

/* Each waiting request, with its "role" added. NULL on failure. */
static json_t *fetch(const struct control *control, struct error *error)
{
    AUTO(json_t) *all = json_array();
    for (size_t i = 0; i < COUNT(asking_roles); i++) {
        const struct peer *peer = &control->peers[asking_roles[i]];
        bool is_launcher = asking_roles[i] == ROLE_LAUNCHER;
        if ((!is_launcher && !control->manifest->has[asking_roles[i]]) || peer->endpoint.kind == ENDPOINT_NONE)
            continue;
        AUTO(json_t) *reply =
            call_wait(peer, "GET", "/v0/approvals", NULL, is_launcher ? LAUNCHER_SECONDS : LIMIT_CALL_SECONDS, error);
        /* A launcher that is suspended or still starting has no port to offer. */
        if (!reply && !is_launcher)
            return NULL;
        const json_t *waiting = json_object_get(reply, "approvals");
        for (size_t j = 0; j < json_array_size(waiting); j++)
            if (json_object_set_new(json_array_get(waiting, j), "role", json_string(role_name(asking_roles[i]))) == 0)
                json_array_append(all, json_array_get(waiting, j));
    }
    return TAKE(all);
}

static void print_escaped(const char *text, size_t length)
{
    AUTO_FREE char *shown = text_printable(text, length);
    fputs(shown, stdout);
}

/* A real newline also breaks the line, behind a margin. So it cannot pass for the two characters \n, or for a label. */
static void print_detail(const char *name, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        print_detail(i ? "" : name, json_array_get(value, i));
    if (json_array_size(value))
        return;
    AUTO_FREE char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    const char *text = dumped ? dumped : json_string_value(value);
    size_t lines = 0, length = strlen(text);
    AUTO_FREE char *label = text_printable(name, strlen(name));
    for (const char *at = text; *at || !lines; lines++) {
        size_t part = strcspn(at, "\n");
        part += at[part] == '\n';
        printf("  %-8s | ", lines ? "" : label);
        print_escaped(at, part);
        putchar('\n');
        at += part;
    }
    if (lines > 1 || length > KIB)
        printf("  (the %s has %zu lines and %zu bytes: read all of it)\n", label, lines, length);
}

static void print_request(const json_t *request)
{
    AUTO_FREE char *heading = text_format("%s %s, from sharness.%s", member_text(request, "kind"),
                                          member_text(request, "id"), member_text(request, "role"));
    print_escaped(heading, strlen(heading));
    putchar('\n');
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(request, "details"), name, value)
        print_detail(name, value);
    AUTO_LIST lines = {0};
    ruleset_describe(json_object_get(request, "offer"), &lines);
    AUTO(json_t) *rules = json_list(&lines);
    if (lines.count)
        print_detail("the rule", rules);
}

/* The request goes on by itself once the rules allow it. */
static bool add_offer(const struct control *control, const json_t *request, bool keeps, struct error *error)
{
    const struct peer *launcher = &control->peers[ROLE_LAUNCHER];
    if (!json_object_get(request, "offer"))
        return fail(error, "this can be allowed only once");
    if (launcher->endpoint.kind == ENDPOINT_NONE && keeps)
        return fail(error, "a deployment's manifest changes only with `deploy`: allow this for the session");
    if (launcher->endpoint.kind == ENDPOINT_NONE)
        return deployed_amend(control, json_object_get(request, "offer"), false, error);
    if (!control_is_awake(control, error))
        return false;
    AUTO(json_t) *body = json_pack("{s:O, s:b}", "add", json_object_get(request, "offer"), "keep", keeps);
    AUTO(json_t) *reply = call_wait(launcher, "POST", "/v0/amendments", body, LIMIT_CALL_SECONDS, error);
    if (member_text(reply, "news") && *member_text(reply, "news"))
        say("%s", member_text(reply, "news"));
    return reply != NULL;
}

static bool answer_once(const struct control *control, const json_t *request, bool allow, struct error *error)
{
    AUTO(json_t) *body = json_pack("{s:O, s:b}", "id", json_object_get(request, "id"), "allow", allow);
    AUTO(json_t) *reply = call_wait(&control->peers[role_from_name(member_text(request, "role"))], "POST",
                                    "/v0/approvals", body, LIMIT_CALL_SECONDS, error);
    return reply != NULL;
}

/* A port has no "once", so a plain yes publishes it for the session. */
static bool answer(const struct control *control, const json_t *request, enum choice choice, struct error *error)
{
    bool adds = choice > CHOICE_ONCE || (choice == CHOICE_ONCE && text_equal(member_text(request, "kind"), "port"));
    if (!(adds ? add_offer(control, request, choice == CHOICE_ALWAYS, error)
               : answer_once(control, request, choice == CHOICE_ONCE, error)))
        return false;
    puts(choice == CHOICE_NO ? "refused" : "allowed");
    return true;
}

/* Anything unclear is no. */
static enum choice ask(bool has_offer)
{
    /* A key that was pressed before the request was on the screen is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    fputs(has_offer ? "Allow? y for once, s for this session, a for always [y/s/a/N] " : "Allow? [y/N] ", stdout);
    fflush(stdout);
    char word[LONGEST_ANSWER] = "";
    size_t length = 0;
    for (int letter; (letter = getchar()) != EOF && letter != '\n';)
        if (length + 1 < sizeof word && letter != ' ' && letter != '\r')
            word[length++] = (char)letter;
    for (enum choice choice = CHOICE_ONCE; has_offer && length && choice < CHOICE_COUNT; choice++)
        if (strncasecmp(word, choice_names[choice], length == 1 ? 1 : sizeof word) == 0)
            return choice;
    return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0 ? CHOICE_ONCE : CHOICE_NO;
}

/* CHOICE_COUNT for a word that --for does not take. */
static enum choice chosen_by_flags(const struct arguments *arguments)
{
    enum choice choice = CHOICE_ONCE;
    while (arguments->span && choice < CHOICE_COUNT && !text_equal(arguments->span, choice_names[choice]))
        choice++;
    return arguments->allow ? choice : CHOICE_NO;
}

/* Waits a moment, and says whether standard input can give no further answer. */
static bool input_has_ended(void)
{
    int unread = 0;
    char dropped[LONGEST_ANSWER];
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, LOOK_AGAIN_MS) <= 0)
        return false;
    if (isatty(STDIN_FILENO))
        return read(STDIN_FILENO, dropped, sizeof dropped) <= 0;
    if (ioctl(STDIN_FILENO, FIONREAD, &unread) < 0 || !unread)
        return true;
    poll(NULL, 0, LOOK_AGAIN_MS);
    return false;
}

static int converse(const struct control *control, bool watch)
{
    int status = 0;
    struct error error;
    for (bool has_answered = false, has_waited = false;;) {
        AUTO(json_t) *waiting = fetch(control, &error);
        const json_t *first = json_array_get(waiting, 0);
        if (!waiting)
            return has_answered ? status : report(&error, EXIT_CHECK_FAILED);
        if (first) {
            print_request(first);
            if (!answer(control, first, ask(json_object_get(first, "offer") != NULL), &error))
                status = report(&error, EXIT_CHECK_FAILED);
            fflush(stdout);
            has_answered = true;
        } else if (!has_waited && !has_answered) {
            say("nothing is waiting for approval yet");
            has_waited = true;
        } else if (has_answered && !watch) {
            return status;
        }
        if ((!first || !isatty(STDIN_FILENO)) && input_has_ended())
            return status;
    }
}

static int act_once(const struct control *control, const struct arguments *arguments)
{
    struct error error;
    AUTO(json_t) *waiting = fetch(control, &error);
    if (!waiting)
        return report(&error, EXIT_CHECK_FAILED);
    const char *id = arguments->allow ? arguments->allow : arguments->deny;
    if (!id && arguments->json) {
        AUTO(json_t) *all = json_pack("{s:O}", "approvals", waiting);
        json_print(all);
        return 0;
    }
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        const json_t *request = json_array_get(waiting, i);
        if (id && !text_equal(id, member_text(request, "id")))
            continue;
        print_request(request);
        if (id)
            return answer(control, request, chosen_by_flags(arguments), &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
    }
    if (id)
        say("nothing with the id %s is waiting: it was answered, or it timed out", id);
    return id ? EXIT_CHECK_FAILED : 0;
}

static bool connect_roles(const struct arguments *arguments, struct control *control, struct error *error)
{
    if (arguments->allow && arguments->deny)
        return fail(error, "give --allow or --deny, not both");
    if (arguments->span && (!arguments->allow || chosen_by_flags(arguments) == CHOICE_COUNT))
        return fail(error, "--for goes with --allow, and is once, session or always");
    if (arguments->manifest && arguments->identity && arguments->peers.count)
        return control_open_deployment(arguments->manifest, arguments->identity, &arguments->peers, control, error);
    if (arguments->manifest || arguments->identity || arguments->peers.count)
        return fail(error, "deployed roles need all of --manifest, --identity and --peer");
    AUTO_FREE char *state = state_locate(arguments->state, arguments->workspace, error);
    return state && control_open(state, arguments->session, control, error);
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    const struct flag flags[] = {{"state", .value = &arguments.state},
                                 {"workspace", .value = &arguments.workspace},
                                 {"session", .value = &arguments.session},
                                 {"manifest", .value = &arguments.manifest},
                                 {"identity", .value = &arguments.identity},
                                 {"peer", .values = &arguments.peers},
                                 {"allow", .value = &arguments.allow},
                                 {"deny", .value = &arguments.deny},
                                 {"list", .present = &arguments.list},
                                 {"json", .present = &arguments.json},
                                 {"watch", .present = &arguments.watch},
                                 {"for", .value = &arguments.span},
                                 {0}};
    struct error error;
    AUTO_CONTROL control = {0};
    bool connected =
        options_parse(argc, argv, flags, NULL, false, &error) && connect_roles(&arguments, &control, &error);
    list_free(&arguments.peers);
    if (!connected)
        return report(&error, EXIT_USAGE);
    if (arguments.list || arguments.json || arguments.allow || arguments.deny)
        return act_once(&control, &arguments);
    /* Unbuffered, so that poll sees all that has not been read. */
    setvbuf(stdin, NULL, _IONBF, 0);
    return converse(&control, arguments.watch);
}

const struct command command_approve = {
    "approve",
    "[--watch | --list [--json] | --allow ID [--for once|session|always] | --deny ID]\n"
    "         [--state DIR] [--workspace DIR] [--session ID] | --manifest FILE --identity DIR --peer ROLE=ADDRESS...",
    "Show the questions that wait for you, and answer them",
    run,
};
