#include "launcher/rules/amend.h"

#include "base/memory.h"
#include "base/text.h"
#include "confine/view.h"
#include "launcher/rules/keep.h"
#include "launcher/rules/views.h"
#include "launcher/session/session.h"
#include "manifest/amendment.h"
#include "manifest/ruleset.h"

#include <string.h>
#include <sys/socket.h>

struct delivery {
    struct amender *amender;
    struct call *call;
};

struct change {
    struct change *next;
    struct change_request request;
    change_done *done;
    void *context;
    size_t stale_profile; /* of one that has no rules, and only builds that profile's view anew */
};

/* All but the first five members are of the first change in the queue. */
struct amender {
    struct session *session;
    struct event *turn, **links;
    struct change *queue;
    char latest[HASH_SIZE];

    enum { STEP_IDLE, STEP_BUILDING, STEP_LOGGING, STEP_DELIVERING } step;
    json_t *amendment;
    char hash[HASH_SIZE];
    const struct manifest *after;
    struct views *views;
    struct delivery deliveries[ROLE_COUNT];
    struct list news;
};

static void drop_first(struct amender *amender)
{
    struct change *change = amender->queue;
    amender->queue = change->next;
    json_decref(change->request.rules);
    free(change);
    views_cancel(TAKE(amender->views));
    for (size_t i = 0; i < COUNT(amender->deliveries); i++)
        call_cancel(TAKE(amender->deliveries[i].call));
    ports_abandon(&amender->session->ports);
    json_decref(TAKE(amender->amendment));
    manifest_release(TAKE(amender->after));
    list_free(&amender->news);
    amender->step = STEP_IDLE;
}

static void conclude(struct amender *amender, const char *failure)
{
    const struct change *change = amender->queue;
    struct error error;
    if (!failure && change->request.keeps &&
        !keep_rules(amender->session, change->request.rules, change->request.mode, &error))
        list_printf(&amender->news, "it holds for this session alone: %s", error.text);
    AUTO_FREE char *news = list_join(&amender->news, "; ");
    if (change->done)
        change->done(&(struct change_outcome){failure, amender->step == STEP_DELIVERING, news}, change->context);
    drop_first(amender);
    event_active(amender->turn, EV_TIMEOUT, 0);
}

/* The log names rules that are not in force everywhere. */
static void give_up(struct amender *amender, const char *cause)
{
    session_stop(amender->session, EXIT_UNENFORCEABLE, "an amendment did not take effect, so the session ends: %s",
                 cause);
    conclude(amender, cause);
}

static void conclude_if_delivered(struct amender *amender)
{
    for (size_t i = 0; i < COUNT(amender->deliveries); i++)
        if (amender->deliveries[i].call)
            return;
    conclude(amender, NULL);
}

static void on_delivered(const struct call_result *result, void *context)
{
    struct delivery *delivery = context;
    delivery->call = NULL;
    if (result->message)
        give_up(delivery->amender, result->message);
    else
        conclude_if_delivered(delivery->amender);
}

static void put_in_force(struct amender *amender)
{
    struct session *session = amender->session;
    struct error error;
    const struct control *control = session_control(session, &error);
    if (!control || !views_commit(session, amender->after, &error) ||
        !ports_commit(&session->ports, &session->guests, amender->after, session->loop, session->launch->best_effort,
                      &amender->news, &error))
        return give_up(amender, error.text);
    manifest_release(session->rules);
    session->rules = manifest_hold(amender->after);
    memcpy(amender->latest, amender->hash, HASH_SIZE);
    amender->step = STEP_DELIVERING;
    /* With no deadline, which would run out while the person has the launcher suspended. */
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++) {
        struct delivery *delivery = &amender->deliveries[role];
        delivery->amender = amender;
        if (session->manifest->has[role])
            delivery->call = call_start(session->loop, &control->peers[role], "POST", "/v0/amendments",
                                        amender->amendment, 0, on_delivered, delivery);
    }
    conclude_if_delivered(amender);
}

void amender_resume(struct amender *amender)
{
    if (amender && amender->step == STEP_LOGGING && !amender->session->failure &&
        audit_log_is_written(amender->session->log))
        put_in_force(amender);
}

static void write_log(struct amender *amender)
{
    struct session *session = amender->session;
    struct error error;
    json_t *details = json_pack("{s:s, s:O}", "hash", amender->hash, "amendment", amender->amendment);
    if (!audit_log_event(session->log, "amendment", details, &error) || !audit_log_flush(session->log, &error))
        return give_up(amender, error.text);
    amender->step = STEP_LOGGING;
    amender_resume(amender);
}

static void on_views(bool are_built, const char *message, void *context)
{
    struct amender *amender = context;
    amender->views = NULL;
    if (!are_built)
        return conclude(amender, message);
    if (message)
        list_add(&amender->news, message);
    write_log(amender);
}

/* A view holds what existed when it was built, so a missing path would count as granted and never be. */
static bool paths_exist(const struct session *session, const json_t *rules, struct error *error)
{
    AUTO_LIST paths = {0};
    member_list(rules, "read", &paths);
    member_list(rules, "write", &paths);
    member_list(rules, "exec", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *path = view_host_path(session->info.workspace, paths.items[i]);
        if (access(path, F_OK) < 0)
            return fail_errno(error, "a running session takes only a path that is there: %s", path);
    }
    return true;
}

static bool draft(struct amender *amender, struct error *error)
{
    const struct session *session = amender->session;
    const struct change_request *request = &amender->queue->request;
    const char *previous = *amender->latest ? amender->latest : session->manifest->hash;
    amender->amendment = json_pack("{s:i, s:s, s:O, s:o*}", "sharness_amendment", 1, "previous", previous,
                                   request->mode & RULES_REMOVE ? "remove" : "add", request->rules, "exact",
                                   request->mode & RULES_EXACT ? json_true() : NULL);
    if (json_dumpb(amender->amendment, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) > LIMIT_AMENDMENT_BYTES)
        return fail(error, "an amendment may have at most %zu bytes", LIMIT_AMENDMENT_BYTES);
    amender->after = amendment_apply(session->rules, amender->amendment, error);
    return amender->after && amendment_follows(session->rules, previous, amender->amendment, amender->hash, error) &&
           (request->mode & RULES_REMOVE || paths_exist(session, request->rules, error)) &&
           (!request->keeps || keep_is_possible(session, error));
}

static void on_renewed(bool is_built, const char *message, void *context)
{
    struct amender *amender = context;
    int link = amender->session->guests.items[amender->queue->stale_profile].link;
    amender->views = NULL;
    if (is_built)
        send(link, &(uint32_t){LINK_COMMIT}, sizeof(uint32_t), MSG_NOSIGNAL);
    send(link, &(uint32_t){is_built ? LINK_FRESH : LINK_KEEP}, sizeof(uint32_t), MSG_NOSIGNAL);
    if (message)
        say("a granted file was replaced%s: %s", is_built ? "" : ", and commands go on reading the old one", message);
    conclude(amender, NULL);
}

static void renew(struct amender *amender)
{
    struct error error;
    amender->step = STEP_BUILDING;
    if (!(amender->views = views_renew(amender->session, amender->queue->stale_profile, on_renewed, amender, &error)))
        on_renewed(false, error.text, amender);
}

static void on_link(evutil_socket_t link, short what, void *context)
{
    (void)what;
    struct amender *amender = context;
    size_t profile = 0;
    while (amender->session->guests.items[profile].link != link)
        profile++;
    uint32_t step;
    if (recv(link, &step, sizeof step, MSG_DONTWAIT) == sizeof step && step == LINK_STALE)
        change_start(amender, (struct change_request){0}, NULL, NULL)->stale_profile = profile;
    else
        event_del(amender->links[profile]);
}

void amender_watch_views(struct amender *amender)
{
    const struct session *session = amender->session;
    amender->links = allocate(session->guests.count * sizeof(struct event *));
    for (size_t i = 0; i + 1 < session->guests.count; i++) {
        amender->links[i] =
            must(event_new(session->loop, session->guests.items[i].link, EV_READ | EV_PERSIST, on_link, amender));
        event_add(amender->links[i], NULL);
    }
}

static void on_turn(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct amender *amender = context;
    struct session *session = amender->session;
    struct error error;
    if (!amender->queue || amender->step != STEP_IDLE || session->failure)
        return;
    if (!amender->queue->request.rules)
        return renew(amender);
    if (!draft(amender, &error) || !ports_prepare(&session->ports, &session->guests, amender->after, &error))
        return conclude(amender, error.text);
    if (json_equal(amender->after->json, session->rules->json))
        return conclude(amender, NULL);
    if (!views_differ(session->rules, amender->after))
        return write_log(amender);
    amender->step = STEP_BUILDING;
    if (!(amender->views = views_build(session, amender->after, amender->queue->request.mode & RULES_REMOVE, on_views,
                                       amender, &error)))
        conclude(amender, error.text);
}

struct amender *amender_new(struct session *session)
{
    struct amender *amender = allocate(sizeof *amender);
    *amender = (struct amender){.session = session};
    amender->turn = must(evtimer_new(session->loop, on_turn, amender));
    return amender;
}

void amender_free(struct amender *amender)
{
    if (!amender)
        return;
    while (amender->queue)
        drop_first(amender);
    for (size_t i = 0; amender->links && amender->links[i]; i++)
        event_free(amender->links[i]);
    free(amender->links);
    event_free(amender->turn);
    free(amender);
}

const char *amender_latest(const struct amender *amender)
{
    return *amender->latest ? amender->latest : NULL;
}

struct change *change_start(struct amender *amender, struct change_request request, change_done *done, void *context)
{
    struct change **place = &amender->queue;
    while (*place)
        place = &(*place)->next;
    *place = allocate(sizeof **place);
    **place = (struct change){NULL, request, done, context};
    json_incref(request.rules);
    event_active(amender->turn, EV_TIMEOUT, 0);
    return *place;
}

void change_forget(struct change *change)
{
    if (change)
        change->done = NULL;
}
