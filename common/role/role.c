#include "role/role.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "role/keeper.h"
#include "role/service.h"
#include "role/start.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

enum { MOST_FLAGS = 24 };

static void print_usage(const struct role_definition *definition)
{
    printf("usage: %s --manifest FILE --expect-hash H --identity DIR%s\n"
           "         [--peer ROLE=unix:PATH|tcp:HOST:PORT]... [--health tcp:HOST:PORT] [--workspace DIR]\n"
           "         [--drain SECONDS] [--wait SECONDS] [--outer-sandbox] [--best-effort]\n",
           program_invocation_short_name, definition->routes ? " --listen unix:PATH|tcp:HOST:PORT" : "");
    if (definition->usage)
        printf("         %s\n", definition->usage);
}

static bool read_seconds(const char *flag, const char *text, uint64_t usual, int *seconds, struct error *error)
{
    if (text && !text_to_number(text, LIMIT_SETTING_SECONDS, &usual))
        return fail(error, "--%s must be a whole number of seconds from 0 to %d", flag, LIMIT_SETTING_SECONDS);
    *seconds = (int)usual;
    return true;
}

static bool read_arguments(int argc, char **argv, struct role *role, struct role_arguments *arguments,
                           struct error *error)
{
    const char *drain = NULL, *wait = NULL;
    struct flag flags[MOST_FLAGS] = {
        {"manifest", .value = &role->manifest_path, .required = true},
        {"expect-hash", .value = &arguments->hash, .required = true},
        {"identity", .value = &role->identity_source, .required = true},
        {"peer", .values = &arguments->peers},
        {"health", .value = &arguments->health},
        {"workspace", .value = &arguments->workspace},
        {"drain", .value = &drain},
        {"wait", .value = &wait},
        {"session", .value = &arguments->session},
        {"panel", .present = &role->has_panel},
        {"outer-sandbox", .present = &arguments->outer_sandbox},
        {"best-effort", .present = &arguments->best_effort},
    };
    size_t count = 0;
    while (flags[count].name)
        count++;
    if (role->definition->routes)
        flags[count++] = (struct flag){"listen", .value = &arguments->listen, .required = true};
    for (const struct flag *own = role->definition->flags; own && own->name && count < MOST_FLAGS - 1; own++)
        flags[count++] = *own;
    /* A launcher restarts no role. */
    return options_parse(argc, argv, flags, NULL, false, error) &&
           read_seconds("drain", drain, USUAL_DRAIN_SECONDS, &role->drain_seconds, error) &&
           read_seconds("wait", wait, arguments->session ? 0 : USUAL_WAIT_SECONDS, &role->wait_seconds, error);
}

/* Alone, a role can only check itself: that catches the wrong release, not a changed program. */
static bool check_code(const struct role *role, struct error *error)
{
    const char *pinned = role->rules ? role->rules->code : NULL;
    AUTO_BUFFER program = {0};
    if (!pinned || role->session.has_launcher)
        return true;
    if (!file_read("/proc/self/exe", LIMIT_BUFFER_BYTES, &program, error))
        return false;
    char hash[HASH_SIZE];
    hash_bytes(program.data, program.length, hash);
    return text_equal(hash, pinned) ||
           fail(error, "this program's hash is %s, and the manifest's \"code\" pins %s", hash, pinned);
}

static bool load(struct role *role, const struct role_arguments *arguments, struct error *error)
{
    enum role_id id = role->definition->id;
    role->manifest = manifest_read_file(role->manifest_path, role->definition->manifest_shape, NULL, error);
    if (!role->manifest || !manifest_expect(role->manifest, arguments->hash, error))
        return false;
    if (!role->manifest->has[id])
        return fail(error, "the manifest has no component %s", role_name(id));
    role->rules = manifest_daemon(role->manifest, id);
    role->first_manifest = manifest_hold(role->manifest);
    role->session.has_launcher = arguments->session;
    return check_code(role, error);
}

const struct policy *role_policy(const struct role *role)
{
    static const struct policy nothing = {.max_memory_mb = NO_CAP, .max_pids = NO_CAP};
    return role->rules ? &role->rules->policy : &nothing;
}

static void plan(struct role *role, const struct role_arguments *arguments, const struct role_reach *reach)
{
    struct sandbox *sandbox = &role->sandbox;
    (reach ? reach->plan : sandbox_plan_bare)(sandbox, role_policy(role));
    sandbox->daemon = true;
    sandbox->without_namespaces = arguments->outer_sandbox;
    sandbox->best_effort = arguments->best_effort;
    if (arguments->outer_sandbox)
        say("--outer-sandbox: Landlock and seccomp confine this role; its namespaces and uid are the container's job");
}

static bool prepare(struct role *role, const struct role_arguments *arguments, const struct role_reach *reach,
                    struct error *error)
{
    if (!reach && arguments->peers.count)
        return fail(error, "--peer %s: this role calls no other", arguments->peers.items[0]);
    return (!reach || reach->before_prepare(role, arguments, error)) &&
           (!role->definition->prepare || role->definition->prepare(role, error)) &&
           (!reach || reach->after_prepare(role, error));
}

static int run(int argc, char **argv, struct role *role, struct role_arguments *arguments,
               const struct role_reach *reach)
{
    const struct role_definition *definition = role->definition;
    struct error error;
    if (!read_arguments(argc, argv, role, arguments, &error))
        return report(&error, EXIT_USAGE);
    if (!load(role, arguments, &error) || (reach && !reach->load(role, arguments, &error)))
        return report(&error, EXIT_REFUSED);
    plan(role, arguments, reach);
    if (!prepare(role, arguments, reach, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    const char *const addresses[SOCKET_COUNT] = {arguments->listen, arguments->health};
    int listeners[SOCKET_COUNT];
    AUTO_CLOSE int keeper = keeper_fork(role, addresses, listeners, &error);
    if (keeper < 0 || !sandbox_lock(&role->sandbox, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    audit_start(definition->id, role->session.has_launcher);
    return service_run(role, (struct service_sockets){listeners[SOCKET_LISTENER], listeners[SOCKET_HEALTH], keeper});
}

int role_start(int argc, char **argv, const struct role_definition *definition, void *context,
               const struct role_reach *reach)
{
    if (options_want_help(argc, argv)) {
        print_usage(definition);
        return 0;
    }
    if (argc == 2 && text_equal(argv[1], "--version"))
        return printf("%s %s\n", program_invocation_short_name, SHARNESS_VERSION) < 0;
    /* No core dump, and no tracing by another process of the same user. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGPIPE, SIG_IGN);
    process_raise_descriptor_limit();
    struct role role = {.definition = definition, .context = context};
    struct role_arguments arguments = {0};
    int status = run(argc, argv, &role, &arguments, reach);
    list_free(&arguments.peers);
    sandbox_free(&role.sandbox);
    manifest_release(role.manifest);
    manifest_release(role.first_manifest);
    if (reach)
        reach->release(&role);
    return status;
}

int role_main_bare(int argc, char **argv, const struct role_definition *definition, void *context)
{
    return role_start(argc, argv, definition, context, NULL);
}
