/*
 * sharness.workspace: makes a session's mounts, and keeps their covers in place whatever becomes of the launcher.
 * session/workspace.h is the other end. Findings go to standard output as JSON lines, between its messages.
 */
#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/process.h"
#include "base/text.h"
#include "io/outlet.h"
#include "io/socket.h"
#include "session/workspace.h"
#include "workspace/mounter.h"
#include "workspace/watcher.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define KEPT_CAPABILITIES (1U << CAP_SYS_ADMIN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER)

enum { MOST_FAILURES = 4, TICK_MS = 100, ALLOWED_FIRST_LOOKS = 3 };

struct program {
    struct event_base *loop;
    struct outlet *output;
    int lifeline, orders, failure_count;
    struct mounts mounts;
    struct mounter mounter;
    bool has_answered, has_failed, is_released, is_done, is_behind;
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
    if (!mounter_restore_covers(&program->mounter, &error) || !mounter_clear_forbidden(&program->mounter, &error))
        give_up(program, &error);
    program->is_behind = clock_ms() - program->began_ms > program->allowed_ms;
    if (program->is_behind)
        event_base_loopbreak(program->loop);
    else
        event_add(program->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
}

static void on_order(evutil_socket_t orders, short what, void *context)
{
    (void)what;
    struct program *program = context;
    struct error error;
    char order[2 * PATH_MAX] = "";
    if (recv(orders, order, sizeof order - 1, 0) <= 0) {
        event_base_loopbreak(program->loop);
        return;
    }
    program->is_done = order[0] == ORDER_DONE;
    if (order[0] == ORDER_BUSY)
        begin_look(program);
    if (order[0] == ORDER_SETTLED && !program->mounter.has_settled)
        program->allowed_ms = LIMIT_LOOK_SECONDS * 1000L + ALLOWED_FIRST_LOOKS * (clock_ms() - program->began_ms);
    if (order[0] == ORDER_SETTLED && !program->is_released)
        event_del(program->tick);
    if (!mounter_obey(&program->mounter, (enum order)order[0], order + 1, &error))
        return give_up(program, &error);
    bool is_due = program->mounter.has_settled && !program->has_answered && !program->has_failed;
    if (is_due && !answer(program, &error))
        give_up(program, &error);
}

static void on_released(evutil_socket_t lifeline, short what, void *context)
{
    (void)lifeline, (void)what;
    struct program *program = context;
    shutdown(program->orders, SHUT_WR);
    program->is_released = true;
    begin_look(program);
}

static bool step_down(struct error *error)
{
    const struct account unused = account_unused();
    if ((account_is_root() && !account_become(&unused, error)) || !account_drop_capabilities(KEPT_CAPABILITIES, error))
        return false;
    prctl(PR_SET_DUMPABLE, 0);
    return true;
}

/* With the watcher gone the session must end, and only then is it certain that nothing redirects git again. */
static void outlast_sandboxes(struct program *program, int code)
{
    struct error error;
    if (program->is_behind)
        error_set(&error, "the workspace changed more than its watcher could follow in %d seconds", LIMIT_LOOK_SECONDS);
    else
        error_set(&error, "the workspace's watcher ended with status %d", code);
    error_set(&error, "%s, so the session ends; look for new hooks and tool settings before you use the workspace",
              error.text);
    give_up(program, &error);
    char byte;
    while (recv(program->lifeline, &byte, 1, 0) > 0)
        continue;
}

static bool keep_covers(struct program *program, struct error *error)
{
    const struct mounts *mounts = &program->mounts;
    const struct session_info *session = mounts->session;
    const struct survey_options options = {mounts->manifest, mounts->areas, session->manifest_path, &session->hidden,
                                           &program->mounter.once_hidden};
    pid_t watcher = step_down(error) ? watcher_start(&options, session->is_staged, &program->orders, error) : -1;
    if (watcher < 0)
        return false;
    AUTO(event_t) *orders = must(event_new(program->loop, program->orders, EV_READ | EV_PERSIST, on_order, program));
    AUTO(event_t) *released = must(event_new(program->loop, program->lifeline, EV_READ, on_released, program));
    program->tick = must(evtimer_new(program->loop, on_tick, program));
    program->began_ms = clock_ms();
    program->allowed_ms = LIMIT_LOOK_SECONDS * 1000L;
    event_add(orders, NULL);
    event_add(released, NULL);
    event_base_dispatch(program->loop);
    event_free(program->tick);
    kill(watcher, SIGKILL);
    int code = process_wait(watcher);
    if (program->has_answered && !program->is_done)
        outlast_sandboxes(program, code);
    if (program->has_answered && session->is_staged)
        say("the workspace is untouched: `sharness-ai changes` shows what is staged");
    if (!program->has_answered)
        return fail(error, "the workspace's watcher ended with status %d in its first look", code);
    return mounter_clear_forbidden(&program->mounter, error);
}

static int serve(const struct manifest *manifest, struct session_info *session, int lifeline, bool best_effort)
{
    struct program program = {must(event_base_new()), .lifeline = lifeline, .orders = -1,
                              .mounts = {manifest, session, best_effort}};
    program.output = outlet_new(&(struct outlet_options){program.loop, STDOUT_FILENO});
    say_through(outlet_say, program.output);
    program.mounter = (struct mounter){&program.mounts, print_finding, &program};
    mounter_open(&program.mounter);
    struct error error;
    if (!mounts_open(&program.mounts, &error) || !(program.mounts.scratch ? keep_covers : answer)(&program, &error))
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
