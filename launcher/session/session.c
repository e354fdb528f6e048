/* The steps of a session, in order. */
#include "launcher/session/session.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "filter/table.h"
#include "launcher/rules/amend.h"
#include "launcher/session/folders.h"
#include "launcher/session/homes.h"
#include "launcher/session/issuer.h"
#include "launcher/setup/launch.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

void session_stop(struct session *session, int status, const char *format, ...)
{
    if (session->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    session->cause = text_vformat(format, arguments);
    va_end(arguments);
    session->failure = status;
    if (session->loop)
        event_base_loopbreak(session->loop);
}

const struct control *session_control(struct session *session, struct error *error)
{
    if (session->control.mutual || control_open_folder(session->info.folder, &session->control, error))
        return &session->control;
    control_close(&session->control);
    return NULL;
}

bool session_hide(struct session *session, const char *path, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
        return true;
    if (strchr(real, '\n'))
        return fail(error, "%s cannot be hidden from the sandboxes, since its path holds a line break", real);
    list_add(&session->info.hidden, real);
    return true;
}

/* A folder must exist to be hidden: else a sandbox with a wide grant could make it, and plant trust or a home. */
static bool prepare_hidden(const char *folder, const char *workspace, struct error *error)
{
    struct error ignored;
    AUTO_FREE char *real = folder_make(folder, 0700, &ignored) ? realpath(folder, NULL) : NULL;
    return !real || !path_within(workspace, real) ||
           fail(error, "the workspace %s lies in the state or config folder, which no sandbox may see", workspace);
}

static bool open_state(struct session *session, struct error *error)
{
    const char *workspace = session->info.workspace;
    AUTO_FREE char *config = path_of_config();
    AUTO_FREE char *states = path_of_states();
    AUTO_FREE char *state = state_locate(session->launch->state, workspace, error);
    if (!state || !prepare_hidden(config, workspace, error) || !prepare_hidden(states, workspace, error) ||
        !prepare_hidden(state, workspace, error) || !(session->info.state = state_open(state, error)))
        return false;
    session_info_add_writable(&session->info, session->manifest);
    view_list_own_folders(&session->info.hidden);
    list_add(&session->info.hidden, session->info.state);
    identity_new_session(session->id);
    if ((session->lock = state_begin_session(session->info.state, session->id, error)) < 0)
        return false;
    session->info.folder = text_format("%s/sessions/%s", session->info.state, session->id);
    return true;
}

/* Where root owns the workspace, the guests keep the unused uid that their homes already have. */
static struct account choose_guest(const struct session *session)
{
    struct stat workspace, home;
    AUTO_FREE char *home_path = path_join(session->info.state, "homes/app");
    if (account_is_root() && stat(session->info.workspace, &workspace) == 0 && workspace.st_uid == 0 &&
        lstat(home_path, &home) == 0 && home.st_uid != 0 && !getpwuid(home.st_uid))
        return (struct account){home.st_uid, home.st_uid, home.st_uid};
    return account_for_folder(session->info.workspace);
}

static bool make_value_table(struct session_info *info, struct error *error)
{
    unsigned char key[FILTER_KEY_BYTES];
    int table = state_filter_key(info->state, key, error) ? value_table_new(key, error) : -1;
    info->values = table < 0 ? 0 : (uint32_t)table;
    return info->values;
}

static void on_finding(void *context, json_t *finding, bool fatal)
{
    struct session *session = context;
    const char *message = member_text(finding, "message");
    if (text_equal(member_text(finding, "kind"), "answer"))
        json_object_set_new(finding, "answer", json_text(message));
    else if (fatal && !session->failure)
        session_stop(session, EXIT_UNENFORCEABLE, "%s", message);
    else if (messages_are_diverted(session->messages) && text_equal(member_text(finding, "kind"), "held"))
        inbox_add(session->inbox, SHELF_WORKSPACE, message, NULL); /* the summary has those that are still held */
    else if (!member_flag(finding, "at_exit") ||
             !(session->prints_summary || text_equal(member_text(finding, "kind"), "undo")))
        say("%s", message);
    struct error error;
    if (!audit_log_event(session->log, "workspace", finding, &error) || !audit_log_flush(session->log, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
}

static void on_child(evutil_socket_t number, short what, void *session)
{
    (void)number, (void)what;
    daemons_reap(session);
}

static void on_log_change(void *context)
{
    struct session *session = context;
    struct error error;
    if (!audit_log_flush(session->log, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
    daemons_follow_log(session);
    amender_resume(session->amender);
}

static void on_log_line(void *context, enum role_id source, const json_t *line)
{
    struct session *session = context;
    setup_note_line(session, line);
    if (session->has_panel && !session->is_ending)
        inbox_read_line(session->inbox, source, line);
}

/* The app runs on while the launcher is suspended, so the end of the covers must wake it. */
static void wake_on(int lifeline)
{
    fcntl(lifeline, F_SETOWN, getpid());
    fcntl(lifeline, F_SETSIG, SIGCONT);
    fcntl(lifeline, F_SETFL, O_ASYNC);
}

/* All that does without the workspace is done while that is surveyed. */
static bool mount_workspace(struct session *session, struct issuer *issuer, struct error *error)
{
    struct session_info *info = &session->info;
    CLEANUP(stores_free) struct stores stores = {0};
    return workspace_start(session->workspaces, session->manifest, info, session->launch->best_effort, error) &&
           issuer_take_identities(issuer, session, error) && roles_start_outside(session, error) &&
           workspace_join(session->workspaces, info, error) && issuer_take_stores(issuer, &stores, error) &&
           (!info->trust || stores_install(&stores, info, session->manifest, error));
}

static bool start(struct session *session, struct error *error)
{
    const struct launch *launch = session->launch;
    struct session_info *info = &session->info;
    const struct audit_log_options log = {launch->audit, info,          session->id, session->manifest,
                                          session->loop, on_log_change, on_log_line, session};
    CLEANUP(issuer_end) struct issuer issuer = {.channel = -1};
    if (!issuer_start(&issuer, session, error) || !(session->log = audit_log_open(&log, error)) ||
        (launch->audit && !session_hide(session, launch->audit, error)))
        return false;
    info->guest = choose_guest(session);
    if (!app_make_folders(session, error) || !setup_prepare(session, error) || !make_value_table(info, error))
        return false;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct workspace *workspaces = session->workspaces;
    bool is_mounted = folders_mount(session, error) && mount_workspace(session, &issuer, error);
    for (size_t i = 0; i <= info->added_count; i++) {
        if (!is_mounted)
            fd_close(&workspaces[i].lifeline);
        workspace_listen(&workspaces[i], session->loop, on_finding, session);
        wake_on(workspaces[i].lifeline);
    }
    if (is_mounted && !folders_settle_git(session, error)) {
        session_stop(session, EXIT_REFUSED, "%s", error->text);
        return false;
    }
    return is_mounted && value_table_seal((int)info->values, error) && setup_fill_home(session, error) &&
           roles_start_inside(session, error);
}

/* What the agent itself prints would start it outside a session, where its history is not. */
static char *resume_command(const struct session *session)
{
    const char *words = member_text(session->manifest->app.agent, "resume");
    if (!words)
        return NULL;
    AUTO_FREE char *app = text_shell_word(session->launch->app.items[0]);
    AUTO_FREE char *folders = folders_resume_flags(session);
    return text_format("%s %s%s %s", session->launch->resume, app, folders, words);
}

static int run_in_loop(struct session *session)
{
    struct error error;
    AUTO(event_t) *children = must(evsignal_new(session->loop, SIGCHLD, on_child, session));
    event_add(children, NULL);
    if (!start(session, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
    int status = session->failure ? session->failure : app_run(session);
    setup_stop_signing(session);
    daemons_stop(session);
    setup_finish(session);
    /* Said last, when the app has given the terminal back. */
    if (session->failure) {
        say("%s", session->cause);
        homes_say_if_full(session->info.state);
        status = session->failure;
    }
    AUTO_FREE char *resume = resume_command(session);
    bool logged =
        !session->log || !session->failure ||
        audit_log_event(session->log, "stopped", json_pack("{s:o}", "message", json_text(session->cause)), &error);
    logged =
        (!session->log || audit_log_close(session->log, status, session->prints_summary, resume, &error)) && logged;
    if (logged || session->failure)
        return status;
    say("%s", error.text);
    homes_say_if_full(session->info.state);
    return EXIT_UNENFORCEABLE;
}

static int run(struct session *session)
{
    struct error error;
    if (!admit_session(session, &error))
        return report(&error, EXIT_REFUSED);
    if (!app_find(session, &error))
        return report(&error, EXIT_NO_COMMAND);
    if (!secrets_open(session, &error) || !open_state(session, &error) || !folders_admit(session, &error) ||
        !secrets_start_renewers(session, &error)) {
        say("%s", error.text);
        homes_say_if_full(session->info.state);
        return EXIT_REFUSED;
    }
    tls_initialise();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    session->loop = must(event_base_new());
    session->rules = manifest_hold(session->manifest);
    guests_new(&session->guests, session->manifest);
    session->inbox = inbox_new(session);
    session->messages = messages_new(session->loop, session->inbox);
    int status = run_in_loop(session);
    messages_free(session->messages);
    inbox_free(session->inbox);
    guests_free(&session->guests);
    control_close(&session->control);
    manifest_release(session->rules);
    return status;
}

/* They are still there if sharness.workspace was killed. */
static void detach(const struct session_mounts *mounts)
{
    AUTO_FREE char *folder = mounts->pins ? path_parent(mounts->pins) : NULL;
    if (folder)
        umount2(folder, MNT_DETACH | UMOUNT_NOFOLLOW);
}

int session_run(const struct launch *launch)
{
    struct session session = {
        .launch = launch,
        .info = {.has_launcher = true, .is_staged = launch->stage, .records_undo = !launch->stage && !launch->no_undo},
        .lock = -1,
        .has_panel = launch->panel_key && isatty(STDIN_FILENO) && (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)) &&
                     !terminal_is_in_background(),
        .prints_summary = launch->summary || isatty(STDERR_FILENO)};
    for (size_t i = 0; i < COUNT(session.identities); i++)
        session.identities[i] = -1;
    for (size_t i = 0; i < COUNT(session.workspaces); i++)
        session.workspaces[i] = WORKSPACE_NONE;
    int status = run(&session);
    if (session.info.folder) {
        for (size_t i = 0; i <= session.info.added_count; i++)
            detach(&session_workspace(&session.info, i)->mounts);
        stores_detach(&session.info);
        tree_remove(AT_FDCWD, session.info.folder);
        cgroup_sweep();
    }
    fd_close(&session.lock);
    inheritance_free(&session.secrets);
    if (session.loop)
        event_base_free(session.loop);
    manifest_release(session.manifest);
    session_info_free(&session.info);
    free(session.program);
    list_free(&session.arguments);
    list_free(&session.agents_folders);
    free(session.cause);
    return status;
}
