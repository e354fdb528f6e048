#include "role/role.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "role/keeper.h"
#include "role/service.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum { MOST_FLAGS = 24 };

struct arguments {
    const char *hash, *listen, *health, *workspace, *session;
    struct list peers;
    bool outer_sandbox, best_effort;
};

static void print_usage(const struct role_definition *definition)
{
    printf("usage: %s --manifest FILE --expect-hash H --identity DIR%s\n"
           "         [--peer ROLE=unix:PATH|tcp:HOST:PORT]... [--health tcp:HOST:PORT] [--workspace DIR]\n"
           "         [--outer-sandbox] [--best-effort]\n",
           program_invocation_short_name, definition->routes ? " --listen unix:PATH|tcp:HOST:PORT" : "");
    if (definition->usage)
        printf("         %s\n", definition->usage);
}

static bool read_arguments(int argc, char **argv, struct role *role, struct arguments *arguments, struct error *error)
{
    struct flag flags[MOST_FLAGS] = {
        {"manifest", .value = &role->manifest_path, .required = true},
        {"expect-hash", .value = &arguments->hash, .required = true},
        {"identity", .value = &role->identity_source, .required = true},
        {"peer", .values = &arguments->peers},
        {"health", .value = &arguments->health},
        {"workspace", .value = &arguments->workspace},
        {"session", .value = &arguments->session},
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
    return options_parse(argc, argv, flags, NULL, false, error);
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

static bool load_session(struct role *role, const char *source, struct error *error)
{
    if (source) {
        AUTO_CLOSE int file = file_open(source, error);
        return file >= 0 && session_info_read(file, &role->session, error);
    }
    role->session.manifest_path = realpath(role->manifest_path, NULL);
    view_list_own_folders(&role->session.hidden);
    return true;
}

static bool load(struct role *role, const struct arguments *arguments, struct error *error)
{
    enum role_id id = role->definition->id;
    role->manifest = manifest_read_file(role->manifest_path, role->definition->manifest_shape, NULL, error);
    if (!role->manifest || !manifest_expect(role->manifest, arguments->hash, error))
        return false;
    if (!role->manifest->has[id])
        return fail(error, "the manifest has no component %s", role_name(id));
    role->rules = manifest_daemon(role->manifest, id);
    if (!load_session(role, arguments->session, error))
        return false;
    if (arguments->workspace && !(role->workspace = realpath(arguments->workspace, NULL)))
        return fail_errno(error, "cannot use the workspace %s", arguments->workspace);
    return check_code(role, error);
}

/* The socket's folder is shown, not the socket, so that a callee that restarts is found again. */
static bool show_socket(struct sandbox *sandbox, struct peer *peer, struct error *error)
{
    AUTO_FREE char *parent = path_parent(peer->endpoint.name);
    AUTO_FREE char *folder = realpath(parent, NULL);
    if (!folder)
        return fail_errno(error, "cannot find the folder of %s", peer->endpoint.name);
    AUTO_FREE char *inside = text_format("/.sharness/peers/%s", role_name(peer->role));
    AUTO_FREE char *socket = path_join(sandbox->without_namespaces ? folder : inside, path_name(peer->endpoint.name));
    view_add(&sandbox->view, VIEW_PRIVATE, inside, folder, RIGHT_CONNECT);
    snprintf(peer->endpoint.name, sizeof peer->endpoint.name, "%s", socket);
    return true;
}

static bool add_peer(struct role *role, const char *argument, struct error *error)
{
    const char *address = strchr(argument, '=');
    AUTO_FREE char *name = text_slice(argument, strcspn(argument, "="));
    struct peer *peer = &role->peers[role_from_name(name)];
    if (!address || !manifest_allows(role->manifest, role->definition->id, peer->role))
        return fail(error, "--peer %s: write ROLE=ADDRESS, for a role that the manifest lets %s call", argument,
                    role_name(role->definition->id));
    if (!endpoint_parse(address + 1, &peer->endpoint, error))
        return false;
    if (peer->endpoint.kind == ENDPOINT_UNIX)
        return show_socket(&role->sandbox, peer, error);
    /* Kubernetes leaves $(NAME) in place if the Service is not there yet. Exiting makes it try again. */
    if (text_starts(peer->endpoint.name, "$"))
        return fail(error, "--peer %s: the variable has no value", argument);
    role->sandbox.host_network = true;
    port_set_add(&role->sandbox.ports, peer->endpoint.port);
    return true;
}

/* The bridge speaks for the app and needs none of the app's files. */
static const struct policy *policy_of(const struct role *role)
{
    static const struct policy nothing = {.max_memory_mb = NO_CAP, .max_pids = NO_CAP};
    return role->rules ? &role->rules->policy : &nothing;
}

static bool plan(struct role *role, const struct arguments *arguments, struct error *error)
{
    struct sandbox *sandbox = &role->sandbox;
    sandbox_plan(sandbox, policy_of(role));
    sandbox->daemon = true;
    sandbox->without_namespaces = arguments->outer_sandbox;
    sandbox->best_effort = arguments->best_effort;
    sandbox->view.workspace = role->workspace;
    sandbox->view.workspace_source = role->workspace ? role->session.mounts.commands.source : NULL;
    if (arguments->outer_sandbox)
        say("--outer-sandbox: Landlock and seccomp confine this role; its namespaces and uid are the container's job");
    for (enum role_id id = ROLE_NONE; id < ROLE_COUNT; id++)
        role->peers[id].role = id;
    for (size_t i = 0; i < arguments->peers.count; i++)
        if (!add_peer(role, arguments->peers.items[i], error))
            return false;
    return true;
}

/* After `prepare`, which may have chosen another source for the workspace. */
static bool plan_files(struct role *role, struct error *error)
{
    struct view *view = &role->sandbox.view;
    view_guard(view, &role->session.hidden, role->session.manifest_path);
    AUTO_FREE char *identity = realpath(role->identity_source, NULL);
    if (identity)
        view_add(view, VIEW_HIDDEN, identity, NULL, 0);
    AUTO_LIST except = {0};
    if (!role->workspace)
        list_add(&except, POLICY_WORKSPACE);
    return role->definition->id == ROLE_KMS || view_grant_policy(view, policy_of(role), &except, error);
}

static bool listen_on(const char *address, int *listener, struct error *error)
{
    if (address && (*listener = socket_listen(address, error)) >= 0)
        fd_set_nonblocking(*listener); /* one from socket activation blocks */
    return !address || *listener >= 0;
}

static int run(int argc, char **argv, struct role *role, struct arguments *arguments)
{
    const struct role_definition *definition = role->definition;
    struct error error;
    if (!read_arguments(argc, argv, role, arguments, &error))
        return report(&error, EXIT_USAGE);
    if (!load(role, arguments, &error))
        return report(&error, EXIT_REFUSED);
    if (!plan(role, arguments, &error) || (definition->prepare && !definition->prepare(role, &error)) ||
        !plan_files(role, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    AUTO_CLOSE int listener = -1;
    AUTO_CLOSE int health = -1;
    if (!listen_on(arguments->listen, &listener, &error) || !listen_on(arguments->health, &health, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    if (!caps_prepare(&role->sandbox.caps, NULL))
        say(CAPS_RLIMIT_NOTICE);
    AUTO_CLOSE int keeper = keeper_fork(role, &error);
    if (keeper < 0 || !sandbox_lock(&role->sandbox, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    audit_start(definition->id, role->session.has_launcher);
    return service_run(role, (struct service_sockets){fd_take(&listener), fd_take(&health), keeper});
}

int role_main(int argc, char **argv, const struct role_definition *definition, void *context)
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
    struct arguments arguments = {0};
    int status = run(argc, argv, &role, &arguments);
    list_free(&arguments.peers);
    sandbox_free(&role.sandbox);
    manifest_release(role.manifest);
    session_info_free(&role.session);
    free(role.workspace);
    return status;
}
