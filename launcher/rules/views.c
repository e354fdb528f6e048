#include "launcher/rules/views.h"

#include "base/child.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/session/session.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#define PROGRAM "sharness.bash"

struct views {
    pid_t builder;
    struct lines output;
    struct event *ended;
    char *message; /* the first that it gave */
    views_done *done;
    void *context;
};

static bool is_changed(const struct manifest *before, const struct manifest *after, size_t profile)
{
    return !text_equal(guests_rules(before, profile)->policy.hash, guests_rules(after, profile)->policy.hash);
}

bool views_differ(const struct manifest *before, const struct manifest *after)
{
    for (size_t i = 0; i < after->bash.profiles.count; i++)
        if (is_changed(before, after, i))
            return true;
    return false;
}

static void on_line(void *context, const char *line, size_t length)
{
    struct views *views = context;
    size_t skipped =
        line && length > strlen(PROGRAM ": ") && text_starts(line, PROGRAM ": ") ? strlen(PROGRAM ": ") : 0;
    if (line && !views->message)
        views->message = text_slice(line + skipped, length - skipped);
}

static void on_pause(void *context)
{
    struct views *views = context;
    if (views->output.has_ended)
        event_active(views->ended, EV_TIMEOUT, 0);
}

static void on_ended(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct views *views = context;
    bool is_built = process_wait(views->builder) == 0;
    views->builder = 0;
    const char *failure = views->message ? views->message : "the commands' new view was not built in time";
    views->done(is_built, is_built ? views->message : failure, views->context);
    views_cancel(views);
}

static bool describe(struct session *session, const struct manifest *after, size_t stale, bool narrows,
                     struct inheritance *inheritance, struct error *error)
{
    list_adopt(&inheritance->arguments, path_of_program(PROGRAM));
    list_add(&inheritance->arguments, "--views");
    for (size_t i = 0; i < after->bash.profiles.count; i++) {
        const struct guest_handles *guest = &session->guests.items[i];
        if (i != stale && !is_changed(session->rules, after, i))
            continue;
        int link = inheritance_share(inheritance, guest->link);
        int user = inheritance_share(inheritance, guest->handles[LINK_USER_NAMESPACE]);
        int pids = inheritance_share(inheritance, guest->handles[LINK_PID_NAMESPACE]);
        list_printf(&inheritance->arguments, "--profile=%s=%d,%d,%d", guests_profile(after, i), link, user, pids);
    }
    session_info_add_writable(&session->info, after);
    struct session_info info = session->info;
    info.narrows = narrows;
    return inheritance_add(inheritance, "manifest", manifest_seal(after, error)) &&
           inheritance_add(inheritance, "session", session_info_seal(&info, error));
}

static struct views *start(struct session *session, const struct manifest *after, size_t stale, bool narrows,
                           views_done *done, void *context, struct error *error)
{
    CLEANUP(inheritance_free) struct inheritance inheritance = {0};
    AUTO_CLOSE int program = daemon_open_program(session, ROLE_BASH, error);
    if (program < 0 || !describe(session, after, stale, narrows, &inheritance, error))
        return NULL;
    struct views *views = allocate(sizeof *views);
    *views = (struct views){.output = {on_line, on_pause, views}, .done = done, .context = context};
    views->ended = must(evtimer_new(session->loop, on_ended, views));
    AUTO_CLOSE int output = lines_open_pipe(&views->output, session->loop);
    AUTO_LIST environment = {0};
    daemon_environment(ROLE_BASH, &environment);
    const struct child child = {.argv = inheritance.arguments.items,
                                .environment = environment.items ? environment.items : (char *[]){NULL},
                                .program = program,
                                .streams = {STREAM_NULL, output, output},
                                .fds = inheritance.fds,
                                .fd_count = inheritance.fd_count,
                                .is_detached = true,
                                .ends_with_parent = true};
    error_set_errno(error, "cannot make a pipe");
    if (output >= 0 && (views->builder = child_start(&child, error)) > 0)
        return views;
    views_cancel(views);
    return NULL;
}

struct views *views_build(struct session *session, const struct manifest *after, bool narrows, views_done *done,
                          void *context, struct error *error)
{
    return start(session, after, SIZE_MAX, narrows, done, context, error);
}

struct views *views_renew(struct session *session, size_t profile, views_done *done, void *context, struct error *error)
{
    return start(session, session->rules, profile, true, done, context, error);
}

void views_cancel(struct views *views)
{
    if (!views)
        return;
    if (views->builder > 0)
        kill(views->builder, SIGKILL);
    lines_close(&views->output);
    event_free(views->ended);
    free(views->message);
    free(views);
}

bool views_commit(const struct session *session, const struct manifest *after, struct error *error)
{
    for (size_t i = 0; i < after->bash.profiles.count; i++)
        if (is_changed(session->rules, after, i) &&
            send(session->guests.items[i].link, &(uint32_t){LINK_COMMIT}, sizeof(uint32_t), MSG_NOSIGNAL) < 0)
            return fail_errno(error, "cannot reach the spawner of profile '%s'", guests_profile(after, i));
    return true;
}
