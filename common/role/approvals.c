#include "role/approvals.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "role/audit.h"

#include <sodium.h>

/* Ten times the interval at which `approve` looks. */
enum { WATCHED_MS = 2000 };

struct approval {
    struct approvals *approvals;
    struct approval *next;
    json_t *shown;
    struct event *timeout;
    approval_done *done;
    void *context;
};

struct approvals {
    struct event_base *loop;
    struct approval *waiting; /* oldest first */
    bool has_panel;
    int64_t watched_until;
};

struct approvals *approvals_new(struct event_base *loop, bool has_panel)
{
    struct approvals *approvals = allocate(sizeof *approvals);
    *approvals = (struct approvals){.loop = loop, .has_panel = has_panel};
    return approvals;
}

bool approvals_are_watched(const struct approvals *approvals)
{
    return approvals->has_panel || clock_ms() < approvals->watched_until;
}

/* The line is only a signal: the log filters and cuts its texts, and the person must see them whole. */
static void note_change(const struct approval *approval, const char *change)
{
    if (approval->approvals->has_panel)
        audit_note("questions", json_pack("{s:O}", change, json_object_get(approval->shown, "id")));
}

static void unlink_first(struct approval **place)
{
    struct approval *approval = *place;
    *place = approval->next;
    event_free(approval->timeout);
    json_decref(approval->shown);
    free(approval);
}

void approvals_free(struct approvals *approvals)
{
    while (approvals->waiting)
        unlink_first(&approvals->waiting);
    free(approvals);
}

void approval_cancel(struct approval *approval)
{
    if (!approval)
        return;
    struct approval **place = &approval->approvals->waiting;
    while (*place != approval)
        place = &(*place)->next;
    note_change(approval, "ended");
    unlink_first(place);
}

static void conclude(struct approval *approval, const char *reason)
{
    json_t *logged = json_deep_copy(approval->shown);
    json_object_del(json_object_get(logged, "details"), "body");
    if (reason) {
        struct refusal refusal = refusal_of(403, "approve", "%s", reason);
        audit_refuse("approval", &refusal, logged);
    } else {
        audit_allow("approval", logged);
    }
    approval->done(reason, approval->context);
    approval_cancel(approval);
}

static void on_timeout(evutil_socket_t fd, short what, void *approval)
{
    (void)fd, (void)what;
    bool has_panel = ((struct approval *)approval)->approvals->has_panel;
    conclude(approval,
             has_panel ? "the person did not answer in time" : "nobody answered `sharness-ai approve` in time");
}

struct approval *approval_ask(struct approvals *approvals, const char *kind, json_t *details, int seconds,
                              approval_done *done, void *context)
{
    /* Random, so that an answer meant for one request cannot land on a later one. */
    AUTO_FREE char *id = text_format("%08x%04x", randombytes_random(), randombytes_uniform(1 << 16));
    AUTO(json_t) *shown = json_pack("{s:s, s:s, s:o}", "id", id, "kind", kind, "details", details);
    struct approval **place = &approvals->waiting;
    for (size_t count = 1; *place; place = &(*place)->next)
        if (++count > LIMIT_PENDING_APPROVALS)
            return NULL;
    struct approval *approval = *place = allocate(sizeof *approval);
    *approval = (struct approval){.approvals = approvals, .shown = TAKE(shown), .done = done, .context = context};
    approval->timeout = must(evtimer_new(approvals->loop, on_timeout, approval));
    event_add(approval->timeout, &(struct timeval){.tv_sec = seconds});
    note_change(approval, "asked");
    return approval;
}

void approval_offer(struct approval *approval, json_t *rules)
{
    json_object_set(approval->shown, "offer", rules);
}

json_t *approvals_list(struct approvals *approvals)
{
    approvals->watched_until = clock_ms() + WATCHED_MS;
    json_t *list = json_array();
    for (const struct approval *at = approvals->waiting; at; at = at->next)
        json_array_append(list, at->shown);
    return list;
}

bool approvals_answer(struct approvals *approvals, const char *id, bool allow)
{
    for (struct approval *at = approvals->waiting; at; at = at->next)
        if (text_equal(member_text(at->shown, "id"), id)) {
            conclude(at, allow ? NULL : "the person refused it");
            return true;
        }
    return false;
}
