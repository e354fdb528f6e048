/*
 * sharness.workspace: makes a session's mounts, and starts the watcher and the syncer, whose orders it carries out
 * whatever becomes of the launcher.
 * session/workspace.h is the other end. Findings go to standard output as JSON lines, between its messages.
 */
#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "filter/table.h"
#include "io/outlet.h"
#include "io/socket.h"
#include "session/workspace.h"
#include "workspace/mounter.h"
#include "workspace/sync/syncer.h"
#include "workspace/watcher.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define KEPT_CAPABILITIES (1U << CAP_SYS_ADMIN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER)

enum { MOST_FAILURES = 4, TICK_MS = 100, ALLOWED_FIRST_LOOKS = 3, SYNCER_SHARE = 4, MOST_WAITING_ORDERS = 4096 };
#define NEXT_LAUNCH "the next launch holds any new hooks and tool settings, so run one before you use the workspace"

struct program {
    struct event_base *loop;
    struct outlet *output;
    int lifeline, watcher, syncer, failure_count; /* the first three are sockets */
    pid_t watcher_pid;
    int notices; /* the watcher's, held so that its end does not wait for the kernel to release them */
    size_t watches;
    struct event *from_watcher;
    struct mounts mounts;
    struct mounter mounter;
    bool has_answered, has_failed, is_done, is_behind;
    struct event *tick;           /* while the watcher is busy */
    int64_t began_ms, allowed_ms; /* of its present look */
};

static void print_finding(void *context, json_t *finding)
{
    struct program *program = context;
    AUTO_FREE char *text = must(json_dumps(finding, JSON_COMPACT));
    AUTO_FREE char *line = text_format("%s\n", text);
    outlet_write(program->output, line, strlen(line));
    json_decref(finding);
}

/* Those who hold the lifeline see it end, and stop their sandboxes. */
static void give_up(struct program *program, const struct error *error)
{
    if (program->has_failed && !program->has_answered)
        return;
    if (program->has_failed && ++program->failure_count > MOST_FAILURES)
        return;
    if (program->has_answered)
        print_finding(program, json_pack("{s:o, s:b}", "message", json_text(error->text), "fatal", true));
    else
        send(program->lifeline, error->text, strlen(error->text) + 1, MSG_NOSIGNAL);
    program->has_failed = true;
    shutdown(program->lifeline, SHUT_WR);
}

/* The stage's lock and the FUSE device are handed over: the app's calls would wait for ever on a copy left here. */
static bool answer(struct program *program, struct error *error)
{
    struct mounts *mounts = &program->mounts;
    AUTO_CLOSE int info = session_info_seal(mounts->session, error);
    AUTO_CLOSE int user = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int lock = mounts->session->is_staged ? fd_take(&mounts->stage.lock) : -1;
    AUTO_CLOSE int fuse = fd_take(&mounts->fuse);
    if (info < 0)
        return false;
    int fds[ANSWER_COUNT] = {info, user, namespace};
    size_t count = mounts->scratch ? ANSWER_STAGE_LOCK : 1;
    if (lock >= 0)
        fds[count++] = lock;
    if (fuse >= 0)
        fds[count++] = fuse;
    program->has_answered = message_send(program->lifeline, "", 1, fds, count);
    return program->has_answered || fail_errno(error, "cannot pass on the workspace's mounts");
}

static void begin_look(struct program *program)
{
    if (event_pending(program->tick, EV_TIMEOUT, NULL))
        return;
    program->began_ms = clock_ms();
    event_add(program->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
}

/* A command can keep the watcher busy. What the session began with must hold meanwhile, and the rest not wait long. */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct program *program = context;
    struct error error;
    if (!mounter_restore_covers(&program->mounter, &error))
        give_up(program, &error);
    program->is_behind = clock_ms() - program->began_ms > program->allowed_ms;
    if (program->is_behind)
        kill(program->watcher_pid, SIGKILL);
    else
        event_add(program->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
}

static void lose_watcher(struct program *program)
{
    struct error error;
    event_del(program->tick);
    event_del(program->from_watcher);
    fd_close(&program->watcher);
    int code = process_wait(program->watcher_pid);
    if (program->is_behind)
        error_set(&error, "the workspace changed more than its watcher could follow in %d seconds", LIMIT_LOOK_SECONDS);
    else
        error_set(&error, "the workspace's watcher ended with status %d", code);
    error_set(&error, "%s, so the session ends; " NEXT_LAUNCH, error.text);
    /* It ends in good order only when the syncer has. */
    if (code)
        give_up(program, &error);
}

/* Carries out one order, or without an event all that wait. */
static void on_watcher(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct program *program = context;
    struct order_message order;
    struct error error;
    for (int left = what ? 1 : MOST_WAITING_ORDERS; left && program->watcher >= 0; left--) {
        if (!order_receive(program->watcher, MSG_DONTWAIT, &order))
            return errno == EAGAIN ? (void)0 : lose_watcher(program);
        if (order.letter == ORDER_BUSY)
            begin_look(program);
        if (order.letter == ORDER_SETTLED && !program->mounter.has_settled)
            program->allowed_ms = LIMIT_LOOK_SECONDS * 1000L + ALLOWED_FIRST_LOOKS * (clock_ms() - program->began_ms);
        if (order.letter == ORDER_SETTLED)
            event_del(program->tick);
        if (!mounter_obey(&program->mounter, &order, &error))
            give_up(program, &error);
    }
}

static void on_syncer(evutil_socket_t syncer, short what, void *context)
{
    (void)what;
    struct program *program = context;
    struct order_message order;
    struct error error;
    if (!order_receive(syncer, 0, &order))
        return (void)event_base_loopbreak(program->loop);
    if (order.letter == ORDER_CATCH_UP || order.letter == ORDER_READY || order.letter == ORDER_FAILED)
        on_watcher(-1, 0, program);
    program->is_done |= order.letter == ORDER_DONE;
    if (order.letter == ORDER_FAILED) {
        error_set(&error, "%s", order.texts[0]);
        give_up(program, &error);
    } else if (order.letter == ORDER_READY) {
        if (program->mounter.has_settled && !program->has_answered && !program->has_failed && !answer(program, &error))
            give_up(program, &error);
    } else if (order.letter != ORDER_DONE) {
        int result = order.letter != ORDER_CATCH_UP ? mounter_serve(&program->mounter, &order)
                     : program->has_failed          ? -ECANCELED
                                                    : 0;
        if (order.letter != ORDER_TELL && order.letter != ORDER_TELL_AT_EXIT)
            send(syncer, &result, sizeof result, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static bool step_down(struct error *error)
{
    const struct account unused = account_unused();
    if ((account_is_root() && !account_become(&unused, error)) || !account_drop_capabilities(KEPT_CAPABILITIES, error))
        return false;
    prctl(PR_SET_DUMPABLE, 0);
    return true;
}

/* A session's watchers and syncers together take a quarter of the user's inotify watches, and no more. */
static size_t share_of_watches(const struct session_info *session)
{
    static const char *const limits[] = {"/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"};
    size_t lowest = INT_MAX;
    for (size_t i = 0; i < COUNT(limits); i++) {
        AUTO_BUFFER text = {0};
        struct error ignored;
        if (file_read(limits[i], PATH_MAX, &text, &ignored) && strtoul(buffer_text(&text), NULL, 10) < lowest)
            lowest = strtoul(buffer_text(&text), NULL, 10);
    }
    return lowest / 4 / (1 + session->added_count);
}

static bool start_children(struct program *program, struct error *error)
{
    int to_watcher[2], to_syncer[2], between[2];
    int *pairs[] = {to_watcher, to_syncer, between};
    for (size_t i = 0; i < COUNT(pairs); i++)
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pairs[i]) < 0)
            return fail_errno(error, "cannot start the workspace's watcher");
    program->watcher = to_watcher[0];
    program->syncer = to_syncer[0];
    const struct mounts *mounts = &program->mounts;
    const struct session_info *session = mounts->session;
    AUTO_CLOSE int marks = open(session->mounts.own_marks, O_PATH | O_CLOEXEC);
    const struct syncer_plan syncer = {mounts, program->lifeline, to_syncer[1], between[0],
                                       program->watches / SYNCER_SHARE};
    struct watcher_plan watcher = {{mounts->manifest, mounts->areas, session->manifest_path, &session->hidden, marks},
                                   session->is_staged,
                                   mounts->git.nearest_folder,
                                   program->watches - syncer.most_watches,
                                   session->mounts.own_git_name,
                                   to_watcher[1],
                                   between[1],
                                   mounts->values,
                                   mounts->app == MOUNT_BIND};
    bool has_started = syncer_start(&syncer, error) > 0 && step_down(error);
    if (has_started) {
        program->notices = watcher.notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        has_started = (program->watcher_pid = watcher_start(&watcher, error)) > 0;
    }
    const int far_ends[] = {to_watcher[1], to_syncer[1], between[0], between[1]};
    for (size_t i = 0; i < COUNT(far_ends); i++)
        close(far_ends[i]);
    return has_started;
}

static bool keep_covers(struct program *program, struct error *error)
{
    if (!start_children(program, error))
        return false;
    AUTO(event_t) *from_watcher =
        must(event_new(program->loop, program->watcher, EV_READ | EV_PERSIST, on_watcher, program));
    AUTO(event_t) *from_syncer =
        must(event_new(program->loop, program->syncer, EV_READ | EV_PERSIST, on_syncer, program));
    AUTO(event_t) *tick = must(evtimer_new(program->loop, on_tick, program));
    program->from_watcher = from_watcher;
    program->tick = tick;
    program->began_ms = clock_ms();
    program->allowed_ms = LIMIT_LOOK_SECONDS * 1000L;
    event_add(from_watcher, NULL);
    event_add(from_syncer, NULL);
    event_base_dispatch(program->loop);
    if (!program->is_done) {
        error_set(error, "the workspace's syncer ended, so the session ends; " NEXT_LAUNCH);
        give_up(program, error);
    }
    /* The covers must outlast the sandboxes. */
    for (char byte; program->has_answered && recv(program->lifeline, &byte, 1, 0) > 0;)
        continue;
    if (program->watcher >= 0 && kill(program->watcher_pid, SIGKILL) == 0)
        process_wait(program->watcher_pid);
    socket_discard(program->notices);
    if (program->has_answered && program->mounts.session->is_staged)
        say("the workspace is untouched: `sharness-ai changes` shows what is staged");
    return true;
}

static int serve(const struct manifest *manifest, struct session_info *session, int lifeline, bool best_effort)
{
    struct program program = {must(event_base_new()),
                              .lifeline = lifeline,
                              .watcher = -1,
                              .syncer = -1,
                              .watches = share_of_watches(session),
                              .mounts = {manifest, session, best_effort}};
    program.output = outlet_new(&(struct outlet_options){program.loop, STDOUT_FILENO});
    say_through(outlet_say, program.output);
    program.mounter = (struct mounter){&program.mounts, print_finding, &program};
    mounter_open(&program.mounter);
    struct error error;
    bool has_values = !session->values || (program.mounts.values = value_table_map((int)session->values, true, &error));
    if (!has_values || !mounts_open(&program.mounts, &error) ||
        !(program.mounts.scratch ? keep_covers : answer)(&program, &error))
        give_up(&program, &error);
    mounter_close(&program.mounter);
    mounts_close(&program.mounts);
    outlet_flush(program.output, PATIENCE_ENDLESS);
    say_through(NULL, NULL);
    outlet_free(program.output);
    event_base_free(program.loop);
    return program.has_failed ? EXIT_UNENFORCEABLE : 0;
}

int main(int argc, char **argv)
{
    if (options_want_help(argc, argv))
        return puts("usage: sharness.workspace --manifest fd:N --session fd:N --lifeline fd:N [--best-effort]\n"
                    "The launcher and sharness.bash start it.") < 0;
    const char *manifest_source = NULL, *session_source = NULL, *lifeline_source = NULL;
    bool best_effort = false;
    const struct flag flags[] = {
        {"manifest", .value = &manifest_source, .required = true},
        {"session", .value = &session_source, .required = true},
        {"lifeline", .value = &lifeline_source, .required = true},
        {"best-effort", .present = &best_effort},
        {0},
    };
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    /* A signal to a whole service must not take the covers away while commands still run. */
    process_ignore_ending_signals();
    signal(SIGXFSZ, SIG_IGN);
    process_raise_descriptor_limit();
    AUTO_SESSION_INFO session = {0};
    AUTO_CLOSE int description = file_open(session_source, &error);
    AUTO_CLOSE int lifeline = file_open(lifeline_source, &error);
    if (description < 0 || lifeline < 0 || !session_info_read(description, &session, &error))
        return report(&error, EXIT_REFUSED);
    const struct manifest *manifest = manifest_load(manifest_source, NULL, &error);
    if (!manifest)
        return report(&error, EXIT_REFUSED);
    int status = serve(manifest, &session, lifeline, best_effort);
    manifest_release(manifest);
    return status;
}
