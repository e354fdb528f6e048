#include "http/dial.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "http/outcome.h"
#include "tls/resumption.h"

#include <sys/param.h>

enum { FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 500 };

struct dial {
    struct event_base *loop;
    const struct peer *peer;
    const char *label;
    struct stream *stream;
    struct event *pause;
    int seconds, pause_ms;
    int64_t start_ms, end_ms;
    bool is_hopeless;
    struct error error;
    dial_done *done;
    void *context;
};

struct stream *peer_connect(struct event_base *loop, const struct peer *peer, const char *label, struct error *error)
{
    int fd = socket_connect(&peer->endpoint, error);
    if (fd < 0)
        return NULL;
    if (!peer->mutual)
        return stream_new(loop, fd, NULL);
    SSL *tls = (peer->resumes ? resumption_connect : mutual_connect)(peer->mutual, peer->role, label);
    struct stream *stream = stream_new(loop, fd, tls);
    stream_mind_host(stream);
    return stream;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    stream_free(dial->stream);
    event_free(dial->pause);
    free(dial);
}

static void finish(struct dial *dial)
{
    struct stream *stream = TAKE(dial->stream);
    if (dial->peer->mutual)
        outcome_of_attempt(role_name(dial->peer->role), dial->start_ms, stream ? OUTCOME_GOOD : OUTCOME_UNREACHABLE);
    dial->done(stream, stream ? NULL : dial->error.text, dial->context);
    dial_cancel(dial);
}

static void pause_or_give_up(struct dial *dial)
{
    dial->is_hopeless |= clock_ms() + dial->pause_ms >= dial->end_ms;
    event_add(dial->pause, &(struct timeval){.tv_usec = dial->is_hopeless ? 0 : dial->pause_ms * 1000L});
    dial->pause_ms = MIN(2 * dial->pause_ms, LONGEST_PAUSE_MS);
}

static void on_stream(void *context)
{
    struct dial *dial = context;
    struct stream *stream = dial->stream;
    if (stream_is_ready(stream)) {
        stream_deadline(stream, 0);
        stream_watch(stream, NULL, NULL);
        finish(dial);
    } else if (stream_failure(stream)) {
        error_set(&dial->error, "%s", stream_failure(stream));
        dial->is_hopeless = mutual_refusal(stream_tls(stream));
        stream_free(TAKE(dial->stream));
        pause_or_give_up(dial);
    }
}

/* A socket that systemd holds keeps the connection for the next process. Over TCP the name may get another address. */
static int attempt_seconds(const struct dial *dial)
{
    int left = (int)MAX(1, (dial->end_ms - clock_ms() + 999) / 1000);
    if (!dial->peer->wait_seconds)
        return dial->seconds;
    return dial->peer->endpoint.kind == ENDPOINT_TCP ? MIN(left, LIMIT_HANDSHAKE_SECONDS) : left;
}

static void attempt(struct dial *dial)
{
    dial->stream = peer_connect(dial->loop, dial->peer, dial->label, &dial->error);
    if (!dial->stream)
        return pause_or_give_up(dial);
    stream_deadline(dial->stream, attempt_seconds(dial));
    stream_watch(dial->stream, on_stream, dial);
}

static void on_pause(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct dial *dial = context;
    if (!dial->is_hopeless)
        return attempt(dial);
    finish(dial);
}

struct dial *dial_start(struct event_base *loop, const struct peer *peer, const char *label, int seconds,
                        dial_done *done, void *context)
{
    struct dial *dial = allocate(sizeof *dial);
    *dial = (struct dial){
        loop, peer, label, .seconds = seconds, .pause_ms = FIRST_PAUSE_MS, .done = done, .context = context};
    dial->start_ms = clock_ms();
    dial->end_ms = dial->start_ms + peer->wait_seconds * 1000L;
    dial->pause = must(evtimer_new(loop, on_pause, dial));
    attempt(dial);
    return dial;
}
