/* Starts the roles and the bridge, reads what they write, and ends them. */
#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/session/session.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { READY_SECONDS = 60, STOP_MILLISECONDS = 5000 };

static const char *daemon_name(enum role_id role)
{
    return role == ROLE_APP ? "bridge" : role_name(role);
}

static void on_message(void *context, const char *line, size_t length)
{
    const struct daemon *daemon = context;
    /* Under the name that the launcher knows it by, whatever name it gave. */
    AUTO_FREE char *name = text_format("sharness.%s", daemon_name(daemon->role));
    AUTO_FREE char *text = line ? text_slice(line, length) : text_copy("a message was too long to show");
    say_as(name, text_starts(text, name) && text_starts(text + strlen(name), ": ") ? text + strlen(name) + 2 : text);
}

static void on_audit_line(void *context, const char *line, size_t length)
{
    struct daemon *daemon = context;
    if (!line)
        return session_stop(daemon->session, EXIT_UNENFORCEABLE, "sharness.%s wrote a line that is too long",
                            daemon_name(daemon->role));
    if (!daemon->is_ready) {
        AUTO(json_t) *json = json_loadb(line, length, 0, NULL);
        daemon->is_ready = text_equal(member_text(json, "event"), "ready");
    }
    struct error error;
    if (!audit_log_add(daemon->session->log, daemon->role, line, length, &error))
        session_stop(daemon->session, EXIT_UNENFORCEABLE, "%s", error.text);
}

void daemons_follow_log(struct session *session)
{
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        lines_hold(&daemon->audit, audit_log_is_behind(session->log) && !session->is_ending);
}

static void on_audit_pause(void *context)
{
    struct session *session = ((struct daemon *)context)->session;
    struct error error;
    if (!audit_log_flush(session->log, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
    if (audit_log_is_behind(session->log))
        daemons_follow_log(session);
    pace_rest(&session->audit_pace);
}

static void note_end(struct daemon *daemon, int code)
{
    daemon->pid = 0;
    lines_drain(&daemon->messages, 0);
    if (daemon->session->is_ending)
        return;
    /* The end of the covers ends sharness.bash too, and is the cause to name. */
    for (size_t i = 0; i <= daemon->session->info.added_count; i++)
        lines_drain(&daemon->session->workspaces[i].findings, 0);
    if (daemon->is_ready)
        session_stop(daemon->session, EXIT_UNENFORCEABLE, "sharness.%s died with status %d, so the session ends",
                     daemon_name(daemon->role), code);
    else
        session_stop(daemon->session, code == EXIT_REFUSED ? EXIT_REFUSED : EXIT_UNENFORCEABLE,
                     "sharness.%s did not start (status %d), so nothing runs", daemon_name(daemon->role), code);
}

void daemons_reap(struct session *session)
{
    int status;
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        if (daemon->pid > 0 && waitpid(daemon->pid, &status, WNOHANG) == daemon->pid)
            note_end(daemon, process_exit_code(status));
}

static const char *pinned_code(const struct manifest *manifest, enum role_id role)
{
    const struct daemon_rules *rules = manifest_daemon(manifest, role);
    return rules ? rules->code : NULL;
}

/* The hash is taken of the open file that is then executed. */
int daemon_open_program(const struct session *session, enum role_id role, struct error *error)
{
    AUTO_FREE char *name = text_format("sharness.%s", daemon_name(role));
    AUTO_FREE char *path = path_of_program(name);
    const char *pinned = pinned_code(session->manifest, role);
    AUTO_CLOSE int program = file_open(path, error);
    AUTO_BUFFER code = {0};
    if (program < 0 || (pinned && !fd_read_all(program, LIMIT_BUFFER_BYTES, &code, error)))
        return error_prefix(error, "the installation is incomplete"), -1;
    char hash[HASH_SIZE];
    hash_bytes(buffer_text(&code), code.length, hash);
    if (pinned && !text_equal(hash, pinned)) {
        error_set(error, "%s has the hash %s, and $.components.%s.code pins %s", path, hash, role_name(role), pinned);
        errno = EKEYREJECTED;
        return -1;
    }
    return fd_take(&program);
}

void daemon_environment(enum role_id role, struct list *environment)
{
    static const char *const for_all[] = {"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "ASAN_OPTIONS", "UBSAN_OPTIONS"};
    static const char *const for_outbound[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",    "HTTP_PROXY",
                                               "no_proxy",    "NO_PROXY",    "SSL_CERT_FILE", "SSL_CERT_DIR"};
    for (size_t i = 0; i < COUNT(for_all); i++)
        environment_set(environment, for_all[i], getenv(for_all[i]));
    for (size_t i = 0; (role == ROLE_NET || role == ROLE_LLM) && i < COUNT(for_outbound); i++)
        environment_set(environment, for_outbound[i], getenv(for_outbound[i]));
    /* A distribution's libcurl loads GnuTLS for LDAP and RTMP, which no role speaks. */
    if (role == ROLE_NET || role == ROLE_LLM)
        environment_set(environment, "GNUTLS_NO_IMPLICIT_INIT", "1");
}

static pid_t spawn(struct daemon *daemon, int program, const struct list *arguments,
                   const struct inheritance *inheritance, struct error *error)
{
    const struct manifest *manifest = daemon->session->manifest;
    AUTO_LIST environment = {0};
    daemon_environment(daemon->role, &environment);
    AUTO_CLOSE int audit = lines_open_pipe(&daemon->audit, daemon->session->loop);
    AUTO_CLOSE int messages = lines_open_pipe(&daemon->messages, daemon->session->loop);
    if (audit < 0 || messages < 0) {
        error_set_errno(error, "cannot start %s", arguments->items[0]);
        return -1;
    }
    /* Only a pinned program is run by descriptor: before Linux 6.14 that number becomes its name. */
    const struct child child = {.argv = arguments->items,
                                .environment = environment.items ? environment.items : (char *[]){NULL},
                                .program = pinned_code(manifest, daemon->role) ? program : 0,
                                .streams = {STREAM_NULL, audit, messages},
                                .fds = inheritance->fds,
                                .fd_count = inheritance->fd_count,
                                .is_detached = true,
                                .ends_with_parent = true};
    return child_start(&child, error);
}

bool daemon_start(struct session *session, enum role_id role, const struct inheritance *inheritance,
                  struct error *error)
{
    AUTO_FREE char *name = text_format("sharness.%s", daemon_name(role));
    AUTO_LIST command = {0};
    list_adopt(&command, path_of_program(name));
    for (size_t i = 0; i < inheritance->arguments.count; i++)
        list_add(&command, inheritance->arguments.items[i]);
    AUTO_CLOSE int program = daemon_open_program(session, role, error);
    if (program < 0) {
        session_stop(session, errno == EKEYREJECTED ? EXIT_REFUSED : EXIT_UNENFORCEABLE, "%s", error->text);
        return false;
    }
    struct daemon *daemon = &session->daemons[role];
    *daemon = (struct daemon){session, role, .audit = {on_audit_line, on_audit_pause, daemon},
                              .messages = {on_message, NULL, daemon}};
    daemon->pid = spawn(daemon, program, &command, inheritance, error);
    return daemon->pid > 0;
}

static const struct daemon *first_unready(const struct session *session, enum role_id role)
{
    for (const struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        if (daemon->session && !daemon->is_ready && (role == ROLE_NONE || role == daemon->role))
            return daemon;
    return NULL;
}

static void on_time(evutil_socket_t fd, short what, void *expired)
{
    (void)fd, (void)what;
    *(bool *)expired = true;
}

/* Runs the loop until `is_done`, and says whether that came in time. */
static bool run_until(struct session *session, bool (*is_done)(struct session *, enum role_id), enum role_id role,
                      int milliseconds)
{
    bool expired = false;
    struct event *timer = must(evtimer_new(session->loop, on_time, &expired));
    event_add(timer, &(struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000L});
    while (!expired && !is_done(session, role))
        event_base_loop(session->loop, EVLOOP_ONCE);
    event_free(timer);
    return !expired;
}

static bool is_ready(struct session *session, enum role_id role)
{
    return session->failure || !first_unready(session, role);
}

bool daemons_await(struct session *session, enum role_id role)
{
    if (!run_until(session, is_ready, role, READY_SECONDS * 1000) && !is_ready(session, role))
        session_stop(session, EXIT_UNENFORCEABLE, "sharness.%s was not ready within %d seconds",
                     daemon_name(first_unready(session, role)->role), READY_SECONDS);
    return !session->failure;
}

/* The launcher adopts what the roles leave behind, so it has no child left only when all of the session has ended. */
static bool has_no_children(struct session *session, enum role_id unused)
{
    (void)unused;
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
        for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
            if (daemon->pid == ended)
                note_end(daemon, process_exit_code(status));
    return ended < 0;
}

static bool has_no_daemons(struct session *session, enum role_id unused)
{
    (void)unused;
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        if (daemon->pid > 0)
            return false;
    return true;
}

static void signal_all(const struct session *session, int number)
{
    for (const struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        if (daemon->pid > 0)
            kill(daemon->pid, number);
}

/* The guests' own files, which may be many. The rest of the session's folder goes last. */
static void remove_scratch(const struct session *session)
{
    DIR *listing = opendir(session->info.folder);
    for (const struct dirent *child; listing && (child = readdir(listing));)
        if (text_starts(child->d_name, "tmp") || text_starts(child->d_name, "setup-"))
            tree_remove(dirfd(listing), child->d_name);
    if (listing)
        closedir(listing);
}

void daemons_stop(struct session *session)
{
    session->is_ending = true;
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++)
        lines_hold(&daemon->audit, false);
    signal_all(session, SIGTERM);
    if (!run_until(session, has_no_daemons, ROLE_NONE, STOP_MILLISECONDS))
        signal_all(session, SIGKILL);
    /* All take their last looks at once. */
    for (size_t i = 0; i <= session->info.added_count; i++)
        fd_close(&session->workspaces[i].lifeline);
    remove_scratch(session);
    for (size_t i = 0; i <= session->info.added_count; i++)
        workspace_finish(&session->workspaces[i]);
    /* Bounded, since a script that ran this launcher by exec may have left it a child of its own. */
    run_until(session, has_no_children, ROLE_NONE, STOP_MILLISECONDS / 5);
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++) {
        lines_close(&daemon->audit);
        lines_close(&daemon->messages);
    }
}
