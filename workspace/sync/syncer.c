#include "workspace/sync/syncer.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/own.h"
#include "io/socket.h"
#include "session/guest.h"
#include "session/visit.h"
#include "session/workspace.h"
#include "workspace/store.h"
#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    TICK_MS = 250,               /* between looks, while the session may be writing or something has changed */
    RECORD_DELAY_MS = 15,        /* the record for undo is made while the app starts, unless that ends at once */
    RETRY_MS = 2000,             /* for what had to wait */
    YOUNG_MS = 60 * 1000,        /* a command that has run for longer is treated as a server */
    PATIENCE_MS = 500,           /* how long a young command's change stays in place */
    GIT_PATIENCE_MS = 30 * 1000, /* the same if it names git, and for a git folder that it is making */
    OWN_SECONDS = 10,            /* how long a hidden file that a server may have made stays uncovered */
    ORPHANS_MS = 2000,           /* for the processes of a supervisor that was killed to be ended */
};

struct visitor {
    int socket;
    bool is_running, names_git; /* the first is false once only background processes are left */
    int64_t began_ms;
    struct timespec began;
};

struct syncer {
    struct sync sync;
    int lifeline;
    int barrier;     /* the lock that keeps sharness.fs from writing until the files are recorded; or -1 */
    bool app_writes; /* directly, and so at any time */
    struct visitor *visitors;
    size_t count;
    int64_t orphans_until_ms, due_ms; /* the second is when to look next, or 0 */
    struct timespec active_since;
    bool has_flowed, has_run;
};

/* Who is at work. */
struct crowd {
    enum company company;
    bool has_young, has_git;
    struct timespec young_since;
};

static struct crowd crowd_of(const struct syncer *syncer)
{
    struct crowd crowd = {syncer->count || syncer->app_writes || clock_ms() < syncer->orphans_until_ms
                              ? COMPANY_BACKGROUND
                              : COMPANY_NONE};
    for (size_t i = 0; i < syncer->count; i++) {
        const struct visitor *visitor = &syncer->visitors[i];
        crowd.company = visitor->is_running ? COMPANY_COMMAND : crowd.company;
        if (!visitor->is_running || clock_ms() - visitor->began_ms >= YOUNG_MS)
            continue;
        if (!crowd.has_young || time_is_before(visitor->began, crowd.young_since))
            crowd.young_since = visitor->began;
        crowd.has_young = true;
        crowd.has_git |= visitor->names_git;
    }
    return crowd;
}

/* From now on, changes are taken to come from these. */
static void expect(struct syncer *syncer, struct crowd crowd)
{
    struct sync *sync = &syncer->sync;
    bool is_active = crowd.company != COMPANY_NONE;
    if (is_active && !sync->is_active)
        syncer->active_since = clock_of_files();
    if (!is_active && sync->is_active)
        undo_note_span(sync->undo, syncer->active_since);
    if (is_active != sync->is_active)
        presence_set(sync, PRESENCE_ACTIVE, is_active);
    if (crowd.company == COMPANY_BACKGROUND)
        undo_note_doubt(sync->undo);
    sync->is_active = is_active;
    holds_freeze(sync, is_active && !crowd.has_young);
    recovery_save(sync, is_active ? &syncer->active_since : NULL);
    syncer->due_ms = is_active ? clock_ms() + TICK_MS : syncer->has_flowed ? 0 : clock_ms() + RETRY_MS;
}

static void stop_all(const struct syncer *syncer)
{
    for (size_t i = 0; i < syncer->count; i++)
        send(syncer->visitors[i].socket, &(char){VISIT_STOP}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

enum occasion { BEFORE_COMMAND, AFTER_COMMAND, MEANWHILE };

/* Brings both sides up to date, once the news is in. `crowd` are those who go on working meanwhile. */
static void look(struct syncer *syncer, struct crowd crowd, enum occasion occasion)
{
    struct sync *sync = &syncer->sync;
    /* A git that is running may hold its locks, and be halfway through. */
    bool flows = occasion != MEANWHILE || !crowd.has_young;
    int patience_ms = crowd.has_git ? GIT_PATIENCE_MS : crowd.has_young && occasion != AFTER_COMMAND ? PATIENCE_MS : 0;
    struct timespec since = clock_of_files();
    since.tv_sec -= OWN_SECONDS;
    bool waits = crowd.company == COMPANY_COMMAND && occasion != BEFORE_COMMAND;
    own_sweep(sync, crowd.has_young ? &crowd.young_since : waits ? &since : NULL);
    sync_read_notices(sync);
    originals_sweep(sync);
    /* A new worktree's folder must have come out before its pointer is judged. */
    if (flows)
        syncer->has_flowed = repositories_flow(sync);
    size_t adopted = json_object_size(sync->adopted);
    strays_sweep(sync, crowd.company == COMPANY_COMMAND ? GIT_PATIENCE_MS : 0, occasion == BEFORE_COMMAND);
    bool has_more = sync->awaits_news || adopted != json_object_size(sync->adopted);
    if (sync->awaits_news)
        news_pull(sync, ASK_FOR_NEWS, sync->company);
    if (flows && has_more)
        syncer->has_flowed = repositories_flow(sync);
    if (holds_sweep(sync, patience_ms, occasion == MEANWHILE))
        stop_all(syncer);
    /* Otherwise a `commit -a` later in the command would commit the person's version. */
    if (occasion == MEANWHILE && crowd.company != COMPANY_NONE && holds_mask(sync, false))
        syncer->has_flowed = repositories_flow(sync);
}

static struct undo_scope undo_scope_of(const struct sync *sync)
{
    return (struct undo_scope){sync->workspace, sync->subfolder,        sync->own_git_name,
                               &sync->rules,    &sync->session->hidden, session_review_flags(sync->session)};
}

/* The launch does not wait for this, but every writer does. */
static void begin_undo(struct syncer *syncer)
{
    struct sync *sync = &syncer->sync;
    AUTO_CLOSE int barrier = fd_take(&syncer->barrier);
    AUTO_LIST unrecorded = {0};
    const struct undo_scope scope = undo_scope_of(sync);
    struct error error;
    if (barrier < 0)
        return;
    if (!(sync->undo = undo_begin(&scope, sync->id, &unrecorded, &error)))
        sync_tell(sync, "unrecorded", "", "this session cannot be undone: %s", error.text);
    else if (unrecorded.count)
        sync_tell(sync, "unrecorded", unrecorded.items[0],
                  "%snot recorded for undo, which copies at most %d MiB of a file and %d MiB in all",
                  unrecorded.count > 1 ? "and other files are " : "is ", (int)(LIMIT_UNDO_FILE_BYTES >> 20),
                  (int)(LIMIT_UNDO_BYTES >> 20));
    buffer_free(&sync->news);
}

static void begin_visit(struct syncer *syncer, int socket, bool names_git)
{
    struct sync *sync = &syncer->sync;
    begin_undo(syncer);
    struct crowd crowd = crowd_of(syncer);
    if (!news_pull(sync, ASK_FOR_NEWS, COMPANY_COMMAND))
        return (void)close(socket);
    holds_mask(sync, names_git);
    look(syncer, crowd, BEFORE_COMMAND);
    syncer->visitors = array_grow(syncer->visitors, syncer->count, sizeof *syncer->visitors);
    syncer->visitors[syncer->count++] = (struct visitor){socket, true, names_git, clock_ms(), clock_of_files()};
    syncer->has_run = true;
    expect(syncer, crowd_of(syncer));
    if (names_git)
        holds_lend(sync);
    send(socket, &(char){sync->is_blind ? VISIT_STOP : VISIT_ANSWER}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void on_lifeline(struct syncer *syncer)
{
    char step = 0;
    int socket = -1;
    size_t count = 1;
    if (message_receive(syncer->lifeline, &step, 1, &socket, &count) == 0)
        fd_close(&syncer->lifeline);
    else if (socket >= 0)
        begin_visit(syncer, socket, step == VISIT_BEGIN_WITH_GIT);
    else if (step == VISIT_APP_STARTS && syncer->barrier >= 0)
        syncer->due_ms = clock_ms() + RECORD_DELAY_MS;
}

static void answer_visitor(struct sync *sync, int socket)
{
    AUTO_FREE char *folder = text_printable(sync->workspace, strlen(sync->workspace));
    AUTO_FREE char *answer = sync->session->number && sync->news.length
                                 ? text_format("%cin %s: %s", VISIT_ANSWER, folder, buffer_text(&sync->news))
                                 : text_format("%c%s", VISIT_ANSWER, buffer_text(&sync->news));
    send(socket, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_free(&sync->news);
}

static void on_visitor(struct syncer *syncer, size_t number)
{
    struct sync *sync = &syncer->sync;
    struct visitor visitor = syncer->visitors[number];
    char step = 0;
    bool is_answered = recv(visitor.socket, &step, 1, 0) == 1 && step != VISIT_LEAVE;
    AUTO_CLOSE int last = step == VISIT_END ? -1 : visitor.socket;
    syncer->visitors[number].is_running = false;
    if (last >= 0)
        syncer->visitors[number] = syncer->visitors[--syncer->count];
    if (!step)
        syncer->orphans_until_ms = clock_ms() + ORPHANS_MS;
    struct crowd crowd = crowd_of(syncer);
    news_pull(sync, ASK_FOR_NEWS, crowd.company);
    if (visitor.is_running)
        own_confirm(sync, visitor.began);
    look(syncer, crowd, AFTER_COMMAND);
    expect(syncer, crowd);
    if (is_answered)
        answer_visitor(sync, visitor.socket);
}

static void on_time(struct syncer *syncer)
{
    struct crowd crowd = crowd_of(syncer);
    news_pull(&syncer->sync, ASK_FOR_NEWS, crowd.company);
    look(syncer, crowd, MEANWHILE);
    expect(syncer, crowd);
}

/* Commands can no longer be checked. Those who hold the lifeline see it end, and stop their sandboxes. */
static void lose_mounter(struct syncer *syncer)
{
    dprintf(STDOUT_FILENO, "{\"message\": \"" WORKSPACE_DIED "\", \"fatal\": true}\n");
    fd_close(&syncer->sync.mounter);
    shutdown(syncer->lifeline, SHUT_WR);
    syncer->sync.is_blind = true;
    stop_all(syncer);
}

static void wait_once(struct syncer *syncer)
{
    enum { LIFELINE, MOUNTER, WATCHER, NOTICES, FIRST_VISITOR };
    struct sync *sync = &syncer->sync;
    size_t count = syncer->count;
    AUTO_FREE struct pollfd *waits = allocate((FIRST_VISITOR + count) * sizeof *waits);
    waits[LIFELINE] = (struct pollfd){syncer->lifeline, POLLIN};
    waits[MOUNTER] = (struct pollfd){sync->mounter, POLLIN};
    /* Once a look is due, these two have nothing to add. */
    bool is_soon = syncer->due_ms && syncer->due_ms - clock_ms() <= TICK_MS;
    waits[WATCHER] = (struct pollfd){is_soon || sync->is_blind ? -1 : sync->watcher, POLLIN};
    waits[NOTICES] = (struct pollfd){is_soon ? -1 : sync->notices, POLLIN};
    for (size_t i = 0; i < count; i++)
        waits[FIRST_VISITOR + i] = (struct pollfd){syncer->visitors[i].socket, POLLIN};
    originals_read_some(sync);
    int64_t left_ms = sync->originals.unread.count ? 0 : syncer->due_ms - clock_ms();
    bool is_idle = !syncer->due_ms && !sync->originals.unread.count;
    poll(waits, FIRST_VISITOR + count, is_idle ? -1 : left_ms < 0 ? 0 : (int)left_ms);
    if (waits[MOUNTER].revents)
        lose_mounter(syncer);
    for (size_t i = count; i-- > 0;)
        if (waits[FIRST_VISITOR + i].revents)
            on_visitor(syncer, i);
    if (waits[LIFELINE].revents)
        on_lifeline(syncer);
    if (syncer->lifeline >= 0 && syncer->due_ms && clock_ms() >= syncer->due_ms)
        begin_undo(syncer);
    if (syncer->due_ms && clock_ms() >= syncer->due_ms)
        on_time(syncer);
    else if (waits[WATCHER].revents || waits[NOTICES].revents)
        syncer->due_ms = clock_ms() + TICK_MS / 5;
}

static bool take_first_look(struct syncer *syncer, struct error *error)
{
    struct sync *sync = &syncer->sync;
    const char *outside = sync->areas.paths[AREA_GIT];
    const struct undo_scope scope = undo_scope_of(sync);
    if (!recovery_begin(sync, error) || (outside && !repositories_adopt(sync, outside, error)))
        return false;
    if (sync->session->records_undo &&
        ((syncer->barrier = own_open_spans(sync->marks, sync->id)) < 0 || flock(syncer->barrier, LOCK_EX) < 0))
        return fail_errno(error, "cannot write in the state folder");
    if (!news_pull(sync, ASK_FOR_NEWS, COMPANY_NONE))
        return fail(error, "the workspace's first look failed");
    look(syncer, (struct crowd){COMPANY_NONE}, BEFORE_COMMAND);
    for (void *at = json_object_iter(sync->hidden); at; at = json_object_iter_next(sync->hidden, at))
        repositories_unlink_twins(sync, json_object_iter_key(at));
    if (sync->dead_since.tv_sec)
        strays_sweep_dependencies(sync, sync->dead_since);
    holds_inherit(sync);
    for (size_t i = 0; i < sync->recovered.count; i++)
        undo_finish_dead(&scope, sync->recovered.items[i]);
    if (syncer->app_writes)
        begin_undo(syncer);
    recovery_finish(sync);
    buffer_free(&sync->news);
    on_time(syncer);
    /* By then the roles have started, if no launcher says so sooner. */
    syncer->due_ms = clock_ms() + TICK_MS / 2;
    return true;
}

static void tell_at_exit(void *sync, const char *kind, const char *sentence)
{
    sync_tell_at_exit(sync, kind, "", "%s", sentence);
}

static void take_last_look(struct syncer *syncer)
{
    struct sync *sync = &syncer->sync;
    bool may_have_written = syncer->has_run || syncer->app_writes;
    syncer->app_writes = false;
    news_pull(sync, may_have_written ? ASK_FOR_ALL : ASK_FOR_NEWS, COMPANY_NONE);
    if (may_have_written)
        repositories_mark(sync, NULL);
    look(syncer, (struct crowd){COMPANY_NONE}, AFTER_COMMAND);
    originals_end(sync);
    if (may_have_written && !sync->undo && !sync->session->is_staged)
        store_note_gap(ENCLOSED_STORE, "a session that was not recorded");
    /* Without the watcher some paths were not seen, so the next launch must take the session for a killed one. */
    if (!sync->is_blind)
        expect(syncer, (struct crowd){COMPANY_NONE});
    if (may_have_written)
        strays_sweep_dependencies(sync, sync->began);
    repositories_name_leftovers(sync);
    holds_name_all(sync);
    own_end(sync);
    if (!syncer->has_flowed)
        sync_tell_at_exit(sync, "waiting", "",
                          "not all of the session's git work is imported: it is kept, and the next launch tries again");
    if (!sync->undo)
        own_remove_spans(sync->marks, sync->id);
    if (!sync->is_blind)
        undo_finish(sync->undo, tell_at_exit, sync);
    if (syncer->has_flowed && !sync->is_blind)
        recovery_end(sync);
    if (sync->undo || may_have_written)
        undo_collect(sync->id);
}

static char *name_session(const struct session_info *session)
{
    return session->has_launcher ? text_copy(path_name(session->folder))
                                 : text_format("alone-%08x%08x", randombytes_random(), randombytes_random());
}

static _Noreturn void run(const struct syncer_plan *plan)
{
    const struct mounts *mounts = plan->mounts;
    const struct session_info *session = mounts->session;
    struct syncer syncer = {
        .sync = {mounts->manifest, session, session->workspace, mounts->areas, mounts->git.subfolder,
                 session->mounts.own_git_name, .id = name_session(session), .mounter = plan->mounter,
                 .watcher = plan->watcher, .notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                 .marks = open(ENCLOSED_STORE "/own", O_PATH | O_CLOEXEC), .most_watches = plan->most_watches,
                 .began = clock_of_files(), .others = must(json_array()),
                 .presence = open(session->workspace, O_RDONLY | O_CLOEXEC)},
        .lifeline = plan->lifeline,
        .barrier = -1,
        .app_writes = mounts->app == MOUNT_BIND};
    struct sync *sync = &syncer.sync;
    json_t **maps[] = {&sync->told,     &sync->watched,       &sync->adopted, &sync->hidden,       &sync->suspects,
                       &sync->pointers, &sync->theirs,        &sync->tops,    &sync->in_place,     &sync->waiting,
                       &sync->checked,  &sync->guard_numbers, &sync->masked,  &sync->dependencies, &sync->left};
    for (size_t i = 0; i < COUNT(maps); i++)
        *maps[i] = map_new();
    path_rules_load(mounts->manifest, &sync->rules);
    struct error error;
    bool restores = syncer.app_writes && mounts->values;
    if (take_first_look(&syncer, &error) && (!restores || originals_begin(sync, mounts->values, &error))) {
        order_send(sync->mounter, ORDER_READY, NULL, NULL, NULL);
        while (syncer.lifeline >= 0 || syncer.count || clock_ms() < syncer.orphans_until_ms)
            wait_once(&syncer);
        take_last_look(&syncer);
    } else {
        sync_fail(sync, &error);
    }
    order_send(sync->mounter, ORDER_DONE, NULL, NULL, NULL);
    socket_discard(sync->notices);
    _exit(0);
}

pid_t syncer_start(const struct syncer_plan *plan, struct error *error)
{
    const struct mounts *mounts = plan->mounts;
    AUTO_FREE char *workspace = text_format("%s/plain-%d", mounts->scratch, AREA_WORKSPACE);
    AUTO_FREE char *git = text_format("%s/plain-%d", mounts->scratch, AREA_GIT);
    AUTO_FREE char *store = path_join(mounts->scratch, "store");
    AUTO_FREE char *objects = session_place(mounts->session, GUEST_OBJECTS);
    const int fds[] = {plan->lifeline, plan->mounter, plan->watcher};
    const struct enclosure enclosure = {mounts->session->guest,
                                        mounts->session->workspace,
                                        workspace,
                                        mounts->git.outside_folder,
                                        git,
                                        store,
                                        mounts->session->mounts.objects,
                                        objects,
                                        .fds = fds,
                                        .fd_count = COUNT(fds),
                                        .best_effort = mounts->best_effort};
    pid_t child = enclosure_fork(&enclosure, error);
    if (child != 0)
        return child < 0 ? fail_within(error, "cannot start the workspace's syncer"), -1 : child;
    say_through(NULL, NULL);
    prctl(PR_SET_NAME, "sharness-sync");
    /* It finishes its work whatever becomes of the mounter. A lease's signal is of no use to it. */
    prctl(PR_SET_PDEATHSIG, 0);
    signal(SIGIO, SIG_IGN);
    run(plan);
}
