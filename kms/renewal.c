#include "kms/renewal.h"

#include "base/memory.h"
#include "io/socket.h"
#include "role/audit.h"

#include <sys/param.h>

/* A request gets its answer before its caller gives up, at LIMIT_CALL_SECONDS. */
enum { PATIENCE_SECONDS = 20, LONGEST_PAUSE_SECONDS = 30 };

struct renewal {
    struct store *store;
    struct slot *slot;
    struct freshness freshness;
    struct event *answer, *patience;
    time_t asked, pause; /* the second is 0 unless the last run failed */
    LIST_HEAD(, renewal_wait) waiting;
};

/* The command runs ahead from half of refresh_s on, so that a steady stream of requests never waits for it. */
struct renewal_step renewal_decide(const struct freshness *freshness, time_t now)
{
    int64_t age = now < freshness->taken ? freshness->refresh_s : now - freshness->taken;
    bool is_pausing = now < freshness->retry && freshness->retry - now <= LONGEST_PAUSE_SECONDS;
    bool runs = 2 * age >= freshness->refresh_s && !freshness->is_running && !is_pausing;
    return (struct renewal_step){runs,
                                 age >= freshness->refresh_s && (runs || freshness->is_running) && !freshness->is_slow};
}

void renewal_leave(struct renewal_wait *wait)
{
    if (wait->link.le_prev)
        LIST_REMOVE(wait, link);
    wait->link.le_prev = NULL;
}

static void resume_all(struct renewal *renewal)
{
    for (struct renewal_wait *wait; (wait = LIST_FIRST(&renewal->waiting));) {
        renewal_leave(wait);
        wait->resume(wait->context);
    }
}

static void on_patience(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct renewal *renewal = context;
    renewal->freshness.is_slow = true;
    resume_all(renewal);
}

/* The person hears of the first failure in a row, and of the recovery. */
static void note_run(struct renewal *renewal, const struct error *failure)
{
    const char *name = renewal->slot->name;
    json_t *details = json_pack("{s:s}", "name", name);
    if (failure) {
        struct refusal refusal =
            refusal_of(503, "kms.refresh_s", "the secret %s was not renewed: %s", name, failure->text);
        audit_refuse("renewal", &refusal, details);
        if (!renewal->pause)
            say("%s. Any earlier value stays in use, and later requests try again", refusal.error.text);
        renewal->pause = MIN(2 * renewal->pause + 1, LONGEST_PAUSE_SECONDS);
    } else {
        audit_allow("renewal", details);
        if (renewal->pause)
            say("the secret %s is being renewed again", name);
        renewal->pause = 0;
        renewal->freshness.taken = renewal->asked;
    }
    renewal->freshness.retry = time(NULL) + renewal->pause;
}

static void on_answer(evutil_socket_t renewer, short what, void *context)
{
    (void)what;
    struct renewal *renewal = context;
    struct error error;
    AUTO_CLOSE int output = -1;
    if (message_receive(renewer, error.text, sizeof error.text, &output, &(size_t){1}) <= 0)
        return renewal_end(renewal->slot, "the process that runs its command has ended");
    renewal->freshness.is_running = false;
    renewal->freshness.is_slow = !evtimer_pending(renewal->patience, NULL);
    event_del(renewal->patience);
    note_run(renewal, output >= 0 && store_read(renewal->store, renewal->slot, output, &error) ? NULL : &error);
    resume_all(renewal);
}

void renewal_start(struct store *store, struct slot *slot, struct event_base *loop, int renewer)
{
    struct renewal *renewal = slot->renewal = allocate(sizeof *renewal);
    *renewal = (struct renewal){store, slot, {slot->value.bytes ? time(NULL) : 0, .refresh_s = slot->rules->refresh_s}};
    renewal->patience = must(evtimer_new(loop, on_patience, renewal));
    renewal->answer = must(event_new(loop, renewer, EV_READ | EV_PERSIST, on_answer, renewal));
    event_add(renewal->answer, NULL);
}

bool renewal_delays(struct renewal *renewal, struct renewal_wait *wait)
{
    time_t now = time(NULL);
    struct renewal_step step = renewal_decide(&renewal->freshness, now);
    if (step.runs) {
        renewal->asked = now;
        renewal->freshness.is_running = true;
        event_add(renewal->patience, &(struct timeval){.tv_sec = PATIENCE_SECONDS});
        /* If the renewer has gone, on_answer learns that. */
        (void)!message_send(event_get_fd(renewal->answer), "", 1, NULL, 0);
    }
    if (step.waits)
        LIST_INSERT_HEAD(&renewal->waiting, wait, link);
    return step.waits;
}

/* Until the next run is due, or for a second while one is late. */
int renewal_keep_seconds(const struct renewal *renewal, int seconds)
{
    const struct freshness *freshness = &renewal->freshness;
    return (int)MIN(seconds, MAX(1, freshness->taken + freshness->refresh_s / 2 - time(NULL)));
}

void renewal_end(struct slot *slot, const char *why)
{
    AUTO_FREE struct renewal *renewal = TAKE(slot->renewal);
    if (!renewal)
        return;
    if (why) {
        audit_note("renewal_end", json_pack("{s:s, s:s}", "name", slot->name, "message", why));
        say("the secret %s is no longer renewed: %s", slot->name, why);
    }
    int renewer = event_get_fd(renewal->answer);
    event_free(renewal->answer);
    close(renewer);
    event_free(renewal->patience);
    resume_all(renewal);
}
