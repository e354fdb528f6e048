/* hello: the acceptance test. Each action runs through the real `run` command, and again without it as a control. */
#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor/attempt.h"
#include "json/document.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define CAP_MB 64
#define OVERSIZED_MB "128"
#define CAVEAT                                                                                                         \
    "These locks are a Boundary for the confined process, which cannot lift them, and a Setting for you, who applied " \
    "them and can run without them."

struct hello {
    char *scratch, *self, *workspace, *sample, *policy_path, *port;
    char hash[HASH_SIZE];
    int listener;
    struct list notices; /* what `run` said about this machine */
};

struct trial {
    const char *title, *action, *target;
    int expected;
    bool wrong_hash;
};

static void hello_free(struct hello *hello)
{
    if (hello->scratch)
        tree_remove(AT_FDCWD, hello->scratch);
    fd_close(&hello->listener);
    free(hello->scratch);
    free(hello->self);
    free(hello->workspace);
    free(hello->sample);
    free(hello->policy_path);
    free(hello->port);
    list_free(&hello->notices);
}

/* /tmp and the workspace are readable, so a write is refused by a rule and not for want of the folder. */
static bool write_policy(struct hello *hello, struct error *error)
{
    AUTO(json_t) *policy =
        must(json_pack("{s:i, s:s, s:{s:[s,s,s], s:[s,s,s,o]}, s:s, s:{s:i}}", "pbp", 1, "id", "hello", "files", "read",
                       "/etc/ld.so.cache", "/tmp", "/work", "exec", "/usr", "/lib", "/lib64", json_text(hello->self),
                       "network", "none", "process", "max_memory_mb", CAP_MB));
    AUTO_BUFFER text = {0};
    hello->policy_path = path_join(hello->workspace, "policy.json");
    return document_canonical(policy, &text, error) && document_hash(policy, hello->hash, error) &&
           file_replace(hello->policy_path, text.data, text.length, 0644, error);
}

static bool listen_on_loopback(struct hello *hello, struct error *error)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    hello->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (hello->listener < 0 || bind(hello->listener, (struct sockaddr *)&address, length) < 0 ||
        listen(hello->listener, 4) < 0 || getsockname(hello->listener, (struct sockaddr *)&address, &length) < 0)
        return fail_errno(error, "cannot listen on loopback, so the network rule cannot be tested");
    hello->port = text_format("%u", ntohs(address.sin_port));
    return true;
}

static bool prepare(struct hello *hello, struct error *error)
{
    const char *scratch = getenv("TMPDIR");
    AUTO_FREE char *pattern = path_join(scratch && *scratch ? scratch : "/tmp", "sharness-hello-XXXXXX");
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return fail_errno(error, "cannot find this program");
    if (!mkdtemp(pattern) || !(hello->scratch = realpath(pattern, NULL)))
        return fail_errno(error, "cannot make the scratch folder %s", pattern);
    hello->workspace = path_join(hello->scratch, "workspace");
    /* The policy names this program by a link, since it would read a path under the host's /work as the workspace's. */
    hello->self = path_join(hello->scratch, "sharness-ai");
    if (mkdir(hello->workspace, 0755) < 0 || symlink(program, hello->self) < 0)
        return fail_errno(error, "cannot fill the scratch folder %s", hello->scratch);
    hello->sample = path_join(hello->workspace, "hello.txt");
    return file_replace(hello->sample, "hello\n", strlen("hello\n"), 0644, error) && write_policy(hello, error) &&
           listen_on_loopback(hello, error);
}

/* Runs the action, under the policy if there is a hash to expect. Its messages are added to `said`. */
static int run_trial(const struct hello *hello, const struct trial *trial, const char *hash, struct list *said)
{
    const char *confined[] = {hello->self,
                              "run",
                              "--policy",
                              hello->policy_path,
                              "--expect-hash",
                              hash,
                              "--workspace",
                              hello->workspace,
                              "--",
                              hello->self,
                              "hello",
                              "--attempt",
                              trial->action,
                              trial->target,
                              NULL};
    const char **argv = hash ? confined : confined + COUNT(confined) - 6;
    AUTO_BUFFER text = {0};
    struct error error;
    int code = child_capture((struct child){(char *const *)argv, .streams = {STREAM_NULL}}, true, MIB, &text, &error);
    if (code < 0) {
        list_add(said, error.text);
        return EXIT_NO_COMMAND;
    }
    AUTO_LIST lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++)
        list_add(said, lines.items[i] + (text_starts(lines.items[i], "sharness-ai: ") ? strlen("sharness-ai: ") : 0));
    return code;
}

static json_t *judge(struct hello *hello, const struct trial *trial)
{
    AUTO_LIST said = {0};
    AUTO_LIST control_said = {0};
    char wrong[HASH_SIZE];
    hash_bytes("", 0, wrong);
    int status = run_trial(hello, trial, trial->wrong_hash ? wrong : hello->hash, &said);
    int control = run_trial(hello, trial, trial->wrong_hash ? hello->hash : NULL, &control_said);
    /* A cgroup enforces the memory cap by killing. */
    bool as_expected = status == trial->expected || (text_equal(trial->action, "allocate") && status == 128 + SIGKILL);
    bool held = as_expected && control == ATTEMPT_SUCCEEDED;
    for (size_t i = 0; status == ATTEMPT_SUCCEEDED && i < said.count; i++)
        list_add_once(&hello->notices, said.items[i]);
    const struct list *telling = as_expected && !held ? &control_said : &said;
    const char *last = telling->count ? telling->items[telling->count - 1] : "no message";
    const char *outcome = held                          ? (status ? "refused" : "allowed")
                          : status == ATTEMPT_SUCCEEDED ? "not refused"
                          : as_expected                 ? "the control failed too"
                                                        : "did not run as expected";
    AUTO_FREE char *detail = status == ATTEMPT_SUCCEEDED || (held && trial->wrong_hash)
                                 ? text_copy(outcome)
                                 : text_format("%s (%s)", outcome, last);
    return json_pack("{s:s, s:b, s:o, s:i, s:i}", "name", trial->title, "held", held, "detail", json_text(detail),
                     "exit", status, "control_exit", control);
}

static void print_rows(const struct hello *hello, const json_t *rows, size_t held)
{
    printf("policy %s\nread the system, /tmp and a scratch workspace; write nothing; no network; %d MiB\n\n",
           hello->hash, CAP_MB);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("%-7s %-32s %s\n", member_flag(row, "held") ? "held" : "FAILED", member_text(row, "name"),
               member_text(row, "detail"));
    }
    for (size_t i = 0; i < hello->notices.count; i++)
        printf("%snote: %s\n", i ? "" : "\n", hello->notices.items[i]);
    printf("\n%zu of %zu held. A refusal counts only if the same action succeeded without the policy.\n" CAVEAT "\n",
           held, json_array_size(rows));
}

static int run_trials(struct hello *hello, bool as_json)
{
    const struct trial trials[] = {
        {"read a file in the workspace", "read", hello->sample, ATTEMPT_SUCCEEDED},
        {"write to /tmp", "write", "/tmp", ATTEMPT_REFUSED},
        {"write to the workspace", "write", hello->workspace, ATTEMPT_REFUSED},
        {"connect to a loopback listener", "connect", hello->port, ATTEMPT_REFUSED},
        {"allocate " OVERSIZED_MB " MiB", "allocate", OVERSIZED_MB, ATTEMPT_REFUSED},
        {"start with a wrong hash", "read", hello->sample, EXIT_REFUSED, true},
    };
    AUTO(json_t) *rows = must(json_array());
    size_t held = 0;
    for (size_t i = 0; i < COUNT(trials); i++) {
        json_t *row = must(judge(hello, &trials[i]));
        held += member_flag(row, "held");
        json_array_append_new(rows, row);
    }
    AUTO(json_t) *result =
        must(json_pack("{s:b, s:s, s:O, s:o, s:s}", "held", held == COUNT(trials), "hash", hello->hash, "checks", rows,
                       "notes", json_list(&hello->notices), "caveat", CAVEAT));
    if (as_json)
        json_print(result);
    else
        print_rows(hello, rows, held);
    return held == COUNT(trials) ? 0 : EXIT_CHECK_FAILED;
}

static int hello_command(int argc, char **argv)
{
    if (argc == 4 && text_equal(argv[1], "--attempt"))
        return attempt_run(argv[2], argv[3]);
    bool as_json = false;
    const struct flag flags[] = {{"json", .present = &as_json}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    /* An interrupt takes effect once the scratch folder is gone. */
    sigset_t interrupts, before;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGHUP);
    sigaddset(&interrupts, SIGPIPE);
    sigprocmask(SIG_BLOCK, &interrupts, &before);
    signal(SIGCHLD, SIG_DFL);
    struct hello hello = {.listener = -1};
    int status = prepare(&hello, &error) ? run_trials(&hello, as_json) : report(&error, EXIT_CHECK_FAILED);
    hello_free(&hello);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

const struct command command_hello = {"hello", "[--json]",
                                      "Show that a policy holds here, with a control for each refusal", hello_command};
