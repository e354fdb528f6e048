/* Starts the roles and the bridge, reads what they write, and ends them. */
#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/session/session.h"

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

static void take_line(struct output *output, const char *line, size_t length)
{
    struct daemon *daemon = output->daemon;
    struct error error;
    if (output == &daemon->messages) {
        /* Under the name that the launcher knows it by, whatever name it gave. */
        AUTO_FREE char *name = text_format("sharness.%s", daemon_name(daemon->role));
        AUTO_FREE char *text = text_slice(line, length);
        say_as(name,
               text_starts(text, name) && text_starts(text + strlen(name), ": ") ? text + strlen(name) + 2 : text);
        return;
    }
    if (!daemon->is_ready) {
        AUTO(json_t) *json = json_loadb(line, length, 0, NULL);
        daemon->is_ready = text_equal(member_text(json, "event"), "ready");
    }
    if (!audit_log_add(daemon->session->log, daemon->role, line, length, &error))
        session_stop(daemon->session, EXIT_UNENFORCEABLE, "%s", error.text);
}

/* Takes the whole lines that have arrived. Returns read's result. */
static ssize_t read_lines(struct output *output)
{
    struct buffer *partial = &output->partial;
    ssize_t length = read(event_get_fd(output->readable), must(buffer_reserve(partial, 16 * KIB)), 16 * KIB);
    if (length <= 0)
        return length;
    buffer_commit(partial, (size_t)length);
    size_t used = 0;
    for (const char *end; (end = memchr(partial->data + used, '\n', partial->length - used));
         used = (size_t)(end - partial->data) + 1)
        take_line(output, partial->data + used, (size_t)(end - partial->data) - used);
    buffer_consume(partial, used);
    if (partial->length > LIMIT_AUDIT_LINE_BYTES) {
        session_stop(output->daemon->session, EXIT_UNENFORCEABLE, "sharness.%s wrote a line that is too long",
                     daemon_name(output->daemon->role));
        buffer_consume(partial, partial->length);
    }
    return length;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct output *output = context;
    struct session *session = output->daemon->session;
    struct error error;
    if (read_lines(output) == 0)
        event_del(output->readable);
    if (!audit_log_flush(session->log, &error))
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
}

static void note_end(struct daemon *daemon, int code)
{
    daemon->pid = 0;
    while (read_lines(&daemon->messages) > 0)
        continue;
    if (daemon->session->is_ending)
        return;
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

/* Returns the pipe's other end. */
static int open_output(struct daemon *daemon, struct output *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fd_set_nonblocking(ends[0]);
    output->daemon = daemon;
    output->readable = must(event_new(daemon->session->loop, ends[0], EV_READ | EV_PERSIST, on_output, output));
    event_add(output->readable, NULL);
    return ends[1];
}

static const char *pinned_code(const struct manifest *manifest, enum role_id role)
{
    const struct daemon_rules *rules = manifest_daemon(manifest, role);
    return rules ? rules->code : NULL;
}

/* The hash is taken of the open file that is then executed. */
static int open_program(const struct session *session, enum role_id role, const char *path, struct error *error)
{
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

static void pass_profile_variables(const struct bash_rules *bash, struct list *environment)
{
    AUTO_LIST names = {0};
    for (size_t i = 0; i < bash->profiles.count; i++)
        list_extend(&names, &bash->profiles.items[i].guest.env.pass);
    /* They are for commands, and must not steer the loader of sharness.bash itself, which is not yet confined. */
    for (size_t i = 0; i < names.count; i++)
        if (getenv(names.items[i]) && !text_starts(names.items[i], "LD_"))
            environment_set(environment, names.items[i], getenv(names.items[i]));
}

static void daemon_environment(enum role_id role, struct list *environment)
{
    static const char *const for_all[] = {"HOME",         "XDG_CONFIG_HOME", "XDG_STATE_HOME",
                                          GUARD_VARIABLE, "ASAN_OPTIONS",    "UBSAN_OPTIONS"};
    static const char *const for_outbound[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",    "HTTP_PROXY",
                                               "no_proxy",    "NO_PROXY",    "SSL_CERT_FILE", "SSL_CERT_DIR"};
    for (size_t i = 0; i < COUNT(for_all); i++)
        environment_set(environment, for_all[i], getenv(for_all[i]));
    for (size_t i = 0; (role == ROLE_NET || role == ROLE_LLM) && i < COUNT(for_outbound); i++)
        environment_set(environment, for_outbound[i], getenv(for_outbound[i]));
}

static pid_t spawn(struct daemon *daemon, int program, const struct list *arguments,
                   const struct inheritance *inheritance, struct error *error)
{
    const struct manifest *manifest = daemon->session->manifest;
    AUTO_LIST environment = {0};
    if (daemon->role == ROLE_BASH)
        pass_profile_variables(&manifest->bash, &environment);
    daemon_environment(daemon->role, &environment);
    AUTO_CLOSE int audit = open_output(daemon, &daemon->audit);
    AUTO_CLOSE int messages = open_output(daemon, &daemon->messages);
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
    AUTO_CLOSE int program = open_program(session, role, command.items[0], error);
    if (program < 0) {
        session_stop(session, errno == EKEYREJECTED ? EXIT_REFUSED : EXIT_UNENFORCEABLE, "%s", error->text);
        return false;
    }
    struct daemon *daemon = &session->daemons[role];
    *daemon = (struct daemon){.session = session, .role = role};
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

static void close_output(struct output *output)
{
    if (!output->readable)
        return;
    while (read_lines(output) > 0)
        continue;
    int fd = event_get_fd(output->readable);
    event_free(output->readable);
    close(fd);
    buffer_free(&output->partial);
}

void daemons_stop(struct session *session)
{
    session->is_ending = true;
    signal_all(session, SIGTERM);
    if (!run_until(session, has_no_daemons, ROLE_NONE, STOP_MILLISECONDS))
        signal_all(session, SIGKILL);
    /* Bounded, since a script that ran this launcher by exec may have left it a child of its own. */
    run_until(session, has_no_children, ROLE_NONE, STOP_MILLISECONDS / 5);
    for (struct daemon *daemon = session->daemons; daemon < session->daemons + ROLE_COUNT; daemon++) {
        close_output(&daemon->audit);
        close_output(&daemon->messages);
    }
}
