#include "bash/server/job.h"

#include "base/memory.h"
#include "base/metrics.h"
#include "base/process.h"
#include "base/text.h"
#include "bash/bounds.h"
#include "filter/filter.h"
#include "manifest/edit.h"
#include "role/approvals.h"
#include "session/agent.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

struct job {
    struct service *service;
    struct profile *profile;
    const struct job_events *events;
    void *context;
    struct invocation invocation;
    json_t *details; /* of its audit line */
    struct approval *approval;
    struct running *running;
    struct event *timer;
    int64_t started, timeout_ms; /* 0 for not yet, and for none */
    int withdrawn_by;            /* a signal */
    bool timed_out;
};

/* Filtered here, since a command's line may be written while the role stops, when the log no longer filters. */
static json_t *filtered_text(const struct service *service, const char *text, size_t length)
{
    AUTO_BUFFER filtered = {0};
    filter_replace(service->role->filter, text, length, &filtered);
    return json_bytes(buffer_text(&filtered), filtered.length);
}

/* Anyone can write a preamble, so each one that differs from the last is logged too. */
static json_t *describe(const struct service *service, const struct invocation *invocation, const char *profile)
{
    AUTO_FREE char *text = command_text(invocation);
    size_t preamble_length;
    AUTO_FREE char *inner = command_unwrap(text, &preamble_length);
    const char *command = inner ? inner : text;
    json_t *details = json_pack(
        "{s:o, s:o, s:o*}", "command", filtered_text(service, command, strlen(command)), "profile", json_text(profile),
        "cwd",
        invocation->directory ? filtered_text(service, invocation->directory, strlen(invocation->directory)) : NULL);
    if (!inner)
        return details;
    char hash[HASH_SIZE];
    hash_bytes(text, preamble_length, hash);
    if (!text_equal(hash, service->preamble_hash))
        json_object_set_new(details, "preamble", filtered_text(service, text, preamble_length));
    json_object_set_new(details, "preamble_hash", json_string(hash));
    return details;
}

static void release(struct job *job)
{
    job->service->job_count--;
    approval_cancel(job->approval);
    running_close(job->running);
    event_free(job->timer);
    invocation_free(&job->invocation);
    json_decref(job->details);
    free(job);
}

static void note_missed(struct job *job)
{
    const char *workspace = job->service->role->workspace;
    AUTO_LIST words = {0};
    command_missed(running_tail(job->running, STDERR_FILENO), true, workspace, &words);
    command_missed(member_text(job->details, "command"), false, workspace, &words);
    command_missed(running_tail(job->running, STDOUT_FILENO), true, workspace, &words);
    edit_add_texts(job->details, "named", &words);
}

static void record(struct job *job, struct outcome *outcome)
{
    if (outcome->refusal)
        return audit_refuse("command", outcome->refusal, TAKE(job->details));
    /* Not for a refusal, whose line may be only counted. */
    if (member_text(job->details, "preamble"))
        memcpy(job->service->preamble_hash, member_text(job->details, "preamble_hash"), HASH_SIZE);
    if (outcome->exit && !outcome->stopped_by && job->service->role->session.has_launcher)
        note_missed(job);
    outcome->ms = clock_ms() - job->started;
    metric_record(HISTOGRAM("command", "Time that a command ran."), "", (int64_t)outcome->ms);
    outcome->filtered = running_filtered(job->running);
    json_object_update_new(job->details,
                           json_pack("{s:i, s:I, s:I, s:s*}", "exit", outcome->exit, "ms", (json_int_t)outcome->ms,
                                     "filtered", (json_int_t)outcome->filtered, "stopped_by", outcome->stopped_by));
    audit_allow("command", TAKE(job->details));
}

static void conclude(struct job *job, struct outcome *outcome)
{
    record(job, outcome);
    job->events->ended(job->context, outcome);
    release(job);
}

static void refuse(struct job *job, const struct refusal *refusal)
{
    conclude(job, &(struct outcome){.exit = EXIT_UNENFORCEABLE, .refusal = refusal});
}

/* An rlimit only makes a call fail, so the command's last words are all there is to go by. */
static enum cap guess_cap(const struct job *job)
{
    static const char *const memory_words[] = {"MemoryError", "out of memory",    "cannot allocate",
                                               "bad_alloc",   "memory exhausted", "allocation fail"};
    const struct policy *policy = &job->profile->rules->guest.policy;
    for (size_t i = 0; policy->max_memory_mb != NO_CAP && i < COUNT(memory_words); i++)
        if (running_last_said(job->running, memory_words[i]))
            return CAP_MEMORY;
    bool lacked_processes =
        running_last_said(job->running, strerror(EAGAIN)) || running_last_said(job->running, "new thread");
    return policy->max_pids != NO_CAP && lacked_processes ? CAP_PIDS : CAP_NONE;
}

static char *explain(const struct job *job, const struct report *report, struct outcome *outcome)
{
    const struct profile *profile = job->profile;
    if (job->timed_out) {
        *outcome = (struct outcome){.exit = EXIT_TIMED_OUT, .stopped_by = "timeout_s"};
        return text_format("the command timed out after %g s (timeout_s) and was stopped",
                           (double)job->timeout_ms / 1000);
    }
    /* The second is what a shell says of a program that it ran. */
    if (outcome->exit == 128 + SIGSYS || running_last_said(job->running, strsignal(SIGSYS)))
        return text_copy(FOREIGN_PROGRAM_NOTICE);
    bool is_silent = report->under_rlimits || profile->rules->guest.policy.max_pids == 0;
    enum cap cap = report->reached ? report->reached : is_silent && outcome->exit ? guess_cap(job) : CAP_NONE;
    if (!cap)
        return NULL;
    if (!outcome->exit)
        outcome->exit = 128 + SIGKILL;
    outcome->stopped_by = cap == CAP_MEMORY ? "max_memory_mb" : "max_pids";
    return text_format("the command %s the %s cap of profile '%s' (%s %" PRId64 "); the manifest can raise it",
                       report->reached ? "was stopped at" : "seems to have reached",
                       cap == CAP_MEMORY ? "memory" : "process", profile->rules->name, outcome->stopped_by,
                       cap == CAP_MEMORY ? profile->rules->guest.policy.max_memory_mb
                                         : profile->rules->guest.policy.max_pids);
}

/* The agent takes any other failure of a hook for consent. */
static char *block_for_broken_guard(struct job *job, struct outcome *outcome)
{
    const json_t *hooks = json_object_get(job->service->manifest->app.agent, "hooks");
    int blocking = (int)member_integer(hooks, "blocking_status", 0);
    if (!outcome->exit || outcome->exit == blocking ||
        !list_has(&job->service->role->session.setup.guards, member_text(job->details, "command")))
        return NULL;
    AUTO_LIST signs = {0};
    member_list(hooks, "signs_of_lack", &signs);
    bool lacks = outcome->exit == EXIT_NO_COMMAND || outcome->exit == EXIT_UNENFORCEABLE;
    for (size_t i = 0; i < signs.count; i++)
        lacks |= strstr(running_tail(job->running, STDERR_FILENO), signs.items[i]) != NULL;
    json_object_set_new(job->details, "guard", json_string(lacks ? "blocked" : "failed"));
    if (!lacks)
        return NULL;
    *outcome = (struct outcome){.exit = blocking};
    return text_copy("this hook lacks something in the session, and may be a guard, so it blocks. The person can "
                     "bring that in with `sharness-ai manifest allow --now`");
}

static void on_ended(void *context, const struct report *report)
{
    struct job *job = context;
    if (report->failure) {
        struct refusal refusal = {503, "spawn"};
        if (report->failure == ECONNRESET)
            error_set(&refusal.error, "the command's sandbox was killed as it started; the command may have begun");
        else
            error_set(&refusal.error, "cannot start the command: %s", strerror(report->failure));
        return refuse(job, &refusal);
    }
    struct outcome outcome = {.exit = process_exit_code(report->wait_status),
                              .signal = WIFSIGNALED(report->wait_status) ? WTERMSIG(report->wait_status) : 0};
    AUTO_FREE char *notice = explain(job, report, &outcome);
    notice = notice ? notice : block_for_broken_guard(job, &outcome);
    AUTO_FREE char *both = text_format("%s%s%.*s", notice ? notice : "", notice && *report->notice ? "; " : "",
                                       VISIT_NOTICE_BYTES, report->notice);
    outcome.notice = *both ? both : NULL;
    conclude(job, &outcome);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct job *job = context;
    if (job->withdrawn_by) {
        struct refusal refusal = {403, "approve", {"the command was interrupted before the person answered"}};
        return conclude(job, &(struct outcome){128 + job->withdrawn_by, job->withdrawn_by, .refusal = &refusal});
    }
    job->timed_out = true;
    running_order(job->running, (struct order){ORDER_KILL});
    /* Again until it ends, since an order is dropped while a flood of signals fills the socket. */
    event_add(job->timer, &(struct timeval){.tv_sec = 1});
}

static bool run(struct job *job, struct refusal *refusal)
{
    *refusal = (struct refusal){503, "spawn"};
    json_int_t id = ++job->service->started_count;
    audit_note("command_start", json_pack("{s:I, s:O}", "id", id, "begins", job->details));
    json_object_set_new(job->details, "id", json_integer(id));
    bool names_git = command_names_git(member_text(job->details, "command"));
    if (!running_start(job->running, &job->invocation, names_git, &refusal->error))
        return false;
    invocation_free(&job->invocation);
    job->started = clock_ms();
    if (job->timeout_ms)
        event_add(job->timer, &(struct timeval){job->timeout_ms / 1000, job->timeout_ms % 1000 * 1000});
    return true;
}

static void on_answer(const char *reason, void *context)
{
    struct job *job = context;
    struct refusal refusal = {403, "approve"};
    job->approval = NULL;
    if (reason)
        error_set(&refusal.error, "profile '%s' needs the person's approval for each command, and %s",
                  job->profile->rules->name, reason);
    if (reason || !run(job, &refusal))
        refuse(job, &refusal);
}

/* The person sees the whole text, with any preamble, and nothing that they do not see reaches the command. */
static bool ask(struct job *job, struct refusal *refusal)
{
    struct invocation *invocation = &job->invocation;
    invocation->streams = (invocation->streams & STREAMS_MERGED) | STREAMS_NO_INPUT;
    invocation->umask |= 022;
    free(invocation->arguments.items[0]);
    invocation->arguments.items[0] = text_copy(invocation->program ? invocation->program : "bash");
    AUTO_FREE char *text = command_whole_text(invocation);
    const char *directory = invocation->directory ? invocation->directory : job->service->role->workspace;
    json_t *details = json_pack("{s:s, s:o, s:o}", "profile", job->profile->rules->name, "cwd", json_text(directory),
                                "command", json_text(text));
    int64_t patience = job->profile->rules->approve_timeout_s;
    int seconds = patience == ABSENT ? LIMIT_APPROVAL_SECONDS : (int)patience;
    job->approval = approval_ask(job->service->role->approvals, "command", details, seconds, on_answer, job);
    return job->approval ||
           deny(refusal, 429, "approve", "%d commands wait for approval already", LIMIT_PENDING_APPROVALS);
}

static int64_t shorter_timeout(const struct profile *profile, const struct invocation *invocation)
{
    int64_t own = profile->rules->timeout_s == ABSENT ? 0 : profile->rules->timeout_s * 1000;
    return own && (!invocation->timeout_ms || own < invocation->timeout_ms) ? own : invocation->timeout_ms;
}

struct job *job_start(struct service *service, struct invocation *invocation, const struct job_events *events,
                      void *context, struct refusal *refusal)
{
    struct role *role = service->role;
    struct profile *profile = admission_decide(service, invocation, refusal);
    json_t *details = describe(service, invocation, profile ? profile->rules->name : invocation->profile);
    if (!profile) {
        audit_refuse("command", refusal, details);
        return NULL;
    }
    struct job *job = allocate(sizeof *job);
    *job = (struct job){service, profile, events, context, *invocation, details};
    job->timeout_ms = shorter_timeout(profile, invocation);
    *invocation = (struct invocation){0};
    service->job_count++;
    free(job->invocation.profile);
    job->invocation.profile = text_copy(profile->rules->name);
    admission_environment(service, profile, &job->invocation.environment);
    job->timer = must(evtimer_new(role->loop, on_timer, job));
    job->running = running_new(&(struct running_options){role, profile, &events->streams, context, on_ended, job});
    if (profile->rules->approve ? ask(job, refusal) : run(job, refusal))
        return job;
    record(job, &(struct outcome){.refusal = refusal});
    release(job);
    return NULL;
}

bool job_awaits_approval(const struct job *job)
{
    return job->approval;
}

struct running *job_running(const struct job *job)
{
    return job->running;
}

void job_signal(struct job *job, int number)
{
    if (job->started) {
        running_order(job->running, (struct order){ORDER_SIGNAL, (uint32_t)number});
    } else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
        approval_cancel(TAKE(job->approval));
        job->withdrawn_by = number;
        event_active(job->timer, EV_TIMEOUT, 0);
    }
}

void job_cancel(struct job *job)
{
    if (!job)
        return;
    const struct role *role = job->service->role;
    struct refusal refusal = refusal_of(403, "approve", "%s before the person answered", role_why_released(role));
    record(job, &(struct outcome){.exit = 128 + SIGKILL,
                                  .stopped_by = role->is_cutting ? "shutdown" : "caller",
                                  .refusal = job->started ? NULL : &refusal});
    release(job);
}
