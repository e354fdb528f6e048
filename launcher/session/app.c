/* The app's sandbox: its view, its variables and its bridge. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/foreground/writes.h"
#include "launcher/panel/panel.h"
#include "launcher/rules/amend.h"
#include "launcher/rules/control_socket.h"
#include "launcher/rules/listening.h"
#include "launcher/session/loader.h"
#include "launcher/session/session.h"
#include "launcher/setup/launch.h"
#include "session/carriers.h"
#include "session/guest.h"
#include "session/visit.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#define SHELL_CLIENT "sharness-bash"
#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

static bool calls(const struct session *session, enum role_id callee)
{
    return manifest_allows(session->manifest, ROLE_APP, callee);
}

/* The path as it is executed inside, where the shell client lies over the system's shells. */
bool app_find(struct session *session, struct error *error)
{
    const char *name = session->launch->app.items[0];
    if (calls(session, ROLE_BASH) && text_equal(name, SHELL_CLIENT)) {
        session->program = text_copy(GUEST_SHELL);
        return true;
    }
    AUTO_FREE char *found = process_find(name, getenv("PATH"));
    AUTO_FREE char *parent =
        found && strchr(found, '/') ? text_format("%.*s/", (int)(path_name(found) - found), found) : NULL;
    AUTO_FREE char *folder = parent ? realpath(parent, NULL) : NULL;
    if (!folder)
        return fail(error, "%s: no such command", name);
    session->program = path_join(folder, path_name(found));
    return true;
}

bool app_make_folders(const struct session *session, struct error *error)
{
    AUTO_FREE char *tmp = path_join(session->info.folder, "tmp");
    AUTO_FREE char *home = session_home(&session->info, "app");
    return guest_make_folder(tmp, &session->info.guest, error) && guest_make_folder(home, &session->info.guest, error);
}

/* Adds the shell client under each of its names, and lists those that replace a program of the system. */
static void add_shell(const struct session *session, struct view *view, struct list *replaced)
{
    AUTO_FREE char *client = path_of_program(SHELL_CLIENT);
    view_add(view, VIEW_PRIVATE, GUEST_SHELL, client, RIGHT_READ | RIGHT_EXEC);
    list_add(replaced, GUEST_SHELL);
    AUTO_LIST names = {0};
    list_extend(&names, &session->manifest->app.forward);
    list_add(&names, "sh");
    list_add(&names, "bash");
    list_add(&names, path_name(GUEST_RUN));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(GUEST_BIN, names.items[i]);
        view_add(view, VIEW_LINK, path, SHELL_CLIENT, 0);
    }
    char target[PATH_MAX] = "";
    bool is_merged = readlink("/bin", target, sizeof target - 1) > 0;
    if (is_merged)
        view_add(view, VIEW_LINK, "/bin", target, 0);
    static const char *const shells[] = {"/usr/bin/sh", "/usr/bin/bash", "/bin/sh", "/bin/bash"};
    for (size_t i = 0; i < COUNT(shells); i++) {
        list_add(replaced, shells[i]);
        if (!is_merged || !path_within(shells[i], "/bin"))
            view_add(view, VIEW_PRIVATE, shells[i], client, RIGHT_READ | RIGHT_EXEC);
    }
}

static void plan_environment(const struct session *session, const struct list *interpreter_folders,
                             struct list *environment)
{
    const struct variable_rules *rules = &session->manifest->app.guest.env;
    AUTO_LIST passed = {0};
    guest_variables_take(rules, &passed);
    guest_variables_apply(rules, &passed, environment);
    guest_app_environment(session->manifest, GUEST_SHELL, setup_start(session), environment);
    setup_add_variables(&session->info, session->manifest, NULL, environment);
    AUTO_LIST folders = {0};
    list_add(&folders, GUEST_BIN);
    list_add(&folders, environment_get(environment, "PATH") ? environment_get(environment, "PATH") : SYSTEM_PATH);
    for (size_t i = 0; i < interpreter_folders->count; i++)
        list_add(&folders, interpreter_folders->items[i]);
    AUTO_FREE char *path = list_join(&folders, ":");
    environment_set(environment, "PATH", path);
}

static bool plan(const struct session *session, struct sandbox *sandbox, struct list *environment, struct error *error)
{
    AUTO_FREE char *tmp = path_join(session->info.folder, "tmp");
    AUTO_FREE char *home = session_home(&session->info, "app");
    const struct guest guest = {&session->manifest->app.guest,
                                &session->info,
                                &session->info.mounts.app,
                                tmp,
                                home,
                                .trusts_net = true,
                                .has_names = calls(session, ROLE_NET),
                                .reports_writes = session->info.mounts.app.direct_source && calls_can_be_reported()};
    if (!guest_plan(&guest, sandbox, error))
        return false;
    sandbox->best_effort = session->launch->best_effort;
    AUTO_LIST replaced = {0};
    AUTO_LIST interpreter_folders = {0};
    if (calls(session, ROLE_BASH))
        add_shell(session, &sandbox->view, &replaced);
    AUTO_LIST programs = {0};
    AUTO_LIST libraries = {0};
    list_add(&programs, session->program);
    member_list(json_object_get(session->manifest->app.agent, "package"), "libraries", &libraries);
    if (!setup_grant_package(session, &sandbox->view, &programs, error) ||
        !loader_grant(&sandbox->view, &programs, &libraries, &replaced, &interpreter_folders, error))
        return false;
    plan_environment(session, &interpreter_folders, environment);
    setup_equip_agent(session, &sandbox->view, environment);
    if (!caps_prepare(&sandbox->caps, NULL))
        say(CAPS_RLIMIT_NOTICE);
    return true;
}

/* `flags` are the bridge's, one for each of the first addresses. The last is the anchor for its ports. */
static void plan_listeners(const struct session *session, struct list *addresses, struct list *flags)
{
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++)
        if (calls(session, callee)) {
            list_printf(addresses, "tcp:127.0.0.1:%u", guest_port(callee));
            list_printf(flags, "listen=%s", role_name(callee));
        }
    if (calls(session, ROLE_NET)) {
        guest_name_addresses(addresses);
        list_add(flags, "queries");
        list_add(flags, "diverted");
    }
    if (calls(session, ROLE_BASH)) {
        list_add(addresses, GUEST_SHELL_SOCKET);
        list_add(flags, "listen=shell");
    }
    list_add(addresses, CARRIER_ANCHOR);
}

static bool start_bridge(struct session *session, struct foreground *app, const struct list *flags, struct error *error)
{
    CLEANUP(inheritance_free) struct inheritance inheritance = {0};
    for (size_t i = 0; i < flags->count; i++)
        if (!inheritance_add(&inheritance, flags->items[i], foreground_take_listener(app, i)))
            return fail(error, "the app's sandbox gave no listener");
    return !flags->count || role_launch(session, ROLE_APP, &inheritance, error);
}

static bool open_ports(struct session *session, struct error *error)
{
    AUTO_LIST news = {0};
    bool is_open = guests_greet(&session->guests, error) &&
                   ports_prepare(&session->ports, &session->guests, session->rules, error) &&
                   ports_commit(&session->ports, &session->guests, session->rules, session->loop,
                                session->launch->best_effort, &news, error);
    for (size_t i = 0; i < news.count; i++)
        say("%s", news.items[i]);
    return is_open;
}

/* All that serves the person lasts as long as the app does. */
static int attend(struct session *session, struct foreground *app)
{
    struct error error;
    const struct list *ask = &session->manifest->ask;
    struct control_socket *socket = NULL;
    if (!open_ports(session, &error) || (ask->count && !(socket = control_socket_open(session, &error)))) {
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
        return session->failure;
    }
    amender_watch_views(session->amender);
    struct listening *listening = session->has_panel && list_has(ask, "ports") ? listening_new(session) : NULL;
    messages_divert(session->messages, session->has_panel && isatty(STDERR_FILENO));
    for (size_t i = 0; i <= session->info.added_count; i++)
        send(session->workspaces[i].lifeline, &(char){VISIT_APP_STARTS}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    int status = foreground_run(app, session->loop);
    messages_divert(session->messages, false);
    listening_free(listening);
    control_socket_close(socket);
    return status;
}

int app_run(struct session *session)
{
    struct error error = {""};
    AUTO_SANDBOX sandbox = {0};
    AUTO_LIST environment = {0};
    AUTO_LIST addresses = {0};
    AUTO_LIST flags = {0};
    plan_listeners(session, &addresses, &flags);
    AUTO_FREE char *here = realpath(".", NULL);
    struct foreground *app = NULL;
    session->amender = amender_new(session);
    struct panel *panel = session->has_panel ? panel_new(session, session->launch->panel_key) : NULL;
    /* A FUSE view cannot be mounted elsewhere before fs serves it. */
    if (plan(session, &sandbox, &environment, &error) &&
        (!session->info.mounts.has_fuse || daemons_await(session, ROLE_FS))) {
        const char *directory = here && path_within(here, session->info.workspace) ? here : session->info.workspace;
        /* By the shell's name for it, which git's conditions and the person's paths may go by. */
        AUTO_FREE char *named = session->info.setup.home && directory == here ? get_current_dir_name() : NULL;
        environment_set(&environment, "PWD", named ? named : directory);
        AUTO_LIST arguments = {0};
        list_add(&arguments, session->arguments.items[0]);
        member_list(setup_start(session), "arguments", &arguments);
        list_extend(&arguments, &(struct list){session->arguments.items + 1, session->arguments.count - 1});
        struct program program = {session->program,
                                  arguments.items,
                                  environment.items,
                                  directory,
                                  &addresses,
                                  panel ? panel_attach : NULL,
                                  panel,
                                  &session->manifest->fs.hide};
        app = foreground_prepare(&sandbox, &program, &error);
    }
    if (!app || !start_bridge(session, app, &flags, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
    else
        session->guests.items[session->guests.count - 1].handles[LINK_ANCHOR] =
            foreground_take_listener(app, flags.count);
    int status = daemons_await(session, ROLE_NONE) ? attend(session, app) : session->failure;
    panel_free(panel);
    amender_free(TAKE(session->amender));
    ports_close(&session->ports);
    if (caps_exceeded(&sandbox.caps))
        say("the app reached its policy's %s", caps_exceeded(&sandbox.caps));
    foreground_free(app);
    cgroup_remove(&sandbox.caps.group);
    return status;
}
