#include "keys/keys.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "keys/unwrap.h"

#include <sys/queue.h>

enum { CHECK_SECONDS = 1, CHECK_PATIENCE_SECONDS = 5 };

/* A value that kms allowed this role to keep for a while. */
struct kept {
    LIST_ENTRY(kept) link;
    char *label;
    struct secret *value;
    struct event *expiry;
    time_t until; /* the timer stands still while the machine sleeps */
    json_int_t generation;
};

struct key_wait {
    LIST_ENTRY(key_wait) link;
    struct keys *keys;
    char *label, *secret, *vault, *op;
    struct event *turn;
    struct call *call;
    json_t *request;
    struct secret *private_key;
    key_done *done;
    void *context;
};

struct keys {
    struct role *role;
    LIST_HEAD(, kept) kept;
    LIST_HEAD(, key_wait) waits;
    struct event *next_check;
    struct call *check;
};

static struct kept *find(const struct keys *keys, const char *label)
{
    struct kept *kept = LIST_FIRST(&keys->kept);
    while (kept && !text_equal(kept->label, label))
        kept = LIST_NEXT(kept, link);
    return kept;
}

static void forget(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct kept *kept = context;
    LIST_REMOVE(kept, link);
    event_free(kept->expiry);
    secret_free(kept->value);
    free(kept->label);
    free(kept);
}

static void check_later(struct keys *keys)
{
    if (!keys->role->session.has_launcher && !keys->check && !evtimer_pending(keys->next_check, NULL))
        event_add(keys->next_check, &(struct timeval){.tv_sec = CHECK_SECONDS});
}

/* While kms cannot be reached, what is kept stays for its usual time. */
static void on_generation(const struct call_result *result, void *context)
{
    struct keys *keys = context;
    keys->check = NULL;
    for (struct kept *kept = LIST_FIRST(&keys->kept), *next; kept && !result->message; kept = next) {
        next = LIST_NEXT(kept, link);
        if (kept->generation != member_integer(result->body, "generation", 0))
            forget(-1, 0, kept);
    }
    check_later(keys);
}

/* A deployed kms's values are replaced from outside, and a borrower asks whether that has happened. */
static void check(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct keys *keys = context;
    struct peer kms = keys->role->peers[ROLE_KMS];
    kms.wait_seconds = 0;
    if (!LIST_EMPTY(&keys->kept))
        keys->check = call_start(keys->role->loop, &kms, "GET", "/v0/generation", NULL, CHECK_PATIENCE_SECONDS,
                                 on_generation, keys);
}

static void keep(struct keys *keys, const char *label, const struct secret *value, const json_t *reply)
{
    json_int_t seconds = member_integer(reply, "keep_s", 0);
    if (seconds <= 0 || find(keys, label))
        return;
    struct kept *kept = allocate(sizeof *kept);
    kept->label = text_copy(label);
    kept->value = secret_copy(secret_bytes(value), secret_length(value));
    kept->expiry = must(evtimer_new(keys->role->loop, forget, kept));
    seconds = seconds < UNWRAP_KEEP_SECONDS ? seconds : UNWRAP_KEEP_SECONDS;
    kept->until = time(NULL) + seconds;
    event_add(kept->expiry, &(struct timeval){.tv_sec = seconds});
    kept->generation = member_integer(reply, "generation", 0);
    LIST_INSERT_HEAD(&keys->kept, kept, link);
    check_later(keys);
}

void keys_cancel(struct key_wait *wait)
{
    if (!wait)
        return;
    LIST_REMOVE(wait, link);
    call_cancel(wait->call);
    event_free(wait->turn);
    json_decref(wait->request);
    secret_free(wait->private_key);
    free(wait->label);
    free(wait->secret);
    free(wait->vault);
    free(wait->op);
    free(wait);
}

static void deliver(struct key_wait *wait, const struct secret *value)
{
    wait->done(value, NULL, wait->context);
    keys_cancel(wait);
}

static void refuse(struct key_wait *wait, int status, const char *reason)
{
    struct refusal refusal = refusal_of(status, NULL, "%s", reason);
    wait->done(NULL, &refusal, wait->context);
    keys_cancel(wait);
}

static void on_reply(const struct call_result *result, void *context)
{
    struct key_wait *wait = context;
    wait->call = NULL;
    if (result->message)
        return refuse(wait, result->status == 403 ? 403 : 503, result->message);
    AUTO_SECRET *value = unwrap_open(wait->request, wait->private_key, result->body);
    if (!value)
        return refuse(wait, 502, "the reply of sharness.kms was not sealed for this request");
    keep(wait->keys, wait->label, value, result->body);
    deliver(wait, value);
}

static void on_turn(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct key_wait *wait = context;
    struct role *role = wait->keys->role;
    struct kept *kept = find(wait->keys, wait->label);
    if (kept && time(NULL) < kept->until)
        return deliver(wait, kept->value);
    if (kept)
        forget(-1, 0, kept);
    if (role->peers[ROLE_KMS].endpoint.kind == ENDPOINT_NONE)
        return refuse(wait, 403,
                      "this role cannot ask sharness.kms for a secret: it needs an edge to kms in the manifest, and "
                      "--peer kms=ADDRESS if it runs alone");
    wait->request = unwrap_request(&(struct key_name){wait->secret, wait->vault, wait->op}, role->manifest->hash,
                                   &wait->private_key);
    int seconds = LIMIT_CALL_SECONDS + (wait->vault ? LIMIT_APPROVAL_SECONDS : 0);
    wait->call =
        call_start(role->loop, &role->peers[ROLE_KMS], "POST", "/v0/unwrap", wait->request, seconds, on_reply, wait);
}

struct key_wait *keys_get(struct keys *keys, const struct key_name *name, key_done *done, void *context)
{
    struct key_wait *wait = allocate(sizeof *wait);
    *wait = (struct key_wait){.keys = keys, .done = done, .context = context};
    if (name->secret) {
        wait->secret = text_copy(name->secret);
        wait->label = text_copy(name->secret);
    } else {
        wait->vault = text_copy(name->vault);
        wait->op = text_copy(name->op);
        wait->label = text_format("%s %s", name->vault, name->op);
    }
    wait->turn = must(evtimer_new(keys->role->loop, on_turn, wait));
    event_active(wait->turn, EV_TIMEOUT, 0);
    LIST_INSERT_HEAD(&keys->waits, wait, link);
    return wait;
}

struct keys *keys_new(struct role *role)
{
    struct keys *keys = allocate(sizeof *keys);
    keys->role = role;
    keys->next_check = must(evtimer_new(role->loop, check, keys));
    return keys;
}

void keys_free(struct keys *keys)
{
    if (!keys)
        return;
    call_cancel(keys->check);
    event_free(keys->next_check);
    while (!LIST_EMPTY(&keys->waits))
        keys_cancel(LIST_FIRST(&keys->waits));
    while (!LIST_EMPTY(&keys->kept))
        forget(-1, 0, LIST_FIRST(&keys->kept));
    free(keys);
}
