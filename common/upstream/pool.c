#include "upstream/pool.h"

#include "base/memory.h"

enum { MOST_KEPT_CONNECTIONS = 64, MOST_READS_PER_TURN = 16 };

static void act(struct pool *pool, curl_socket_t fd, int actions)
{
    int count;
    curl_multi_socket_action(pool->multi, fd, actions, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        pool->finished(owner, message->data.result);
    }
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct pool *pool = context;
    int actions = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0), reads = 0;
    /* libcurl reads one TLS record a call. Taking several before the loop turns lets them leave in one write. */
    do {
        pool->expects_more = false;
        act(pool, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd, actions);
    } while (what & EV_READ && pool->expects_more && ++reads < MOST_READS_PER_TURN);
}

static int watch_socket(CURL *handle, curl_socket_t fd, int wanted, void *context, void *watcher)
{
    (void)handle;
    struct pool *pool = context;
    if (watcher)
        event_free(watcher);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    short what = (short)(EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher = must(event_new(pool->loop, fd, what, on_event, pool));
    event_add(watcher, NULL);
    curl_multi_assign(pool->multi, fd, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct pool *pool = context;
    if (milliseconds < 0)
        return event_del(pool->timer);
    return event_add(pool->timer, &(struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000});
}

void pool_start(struct pool *pool, struct event_base *loop, void (*finished)(void *owner, CURLcode result))
{
    *pool = (struct pool){loop, must(curl_multi_init()), must(evtimer_new(loop, on_event, pool)), finished, false};
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    /* A paused stream on a shared connection would be buffered without bound. */
    curl_multi_setopt(pool->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)MOST_KEPT_CONNECTIONS);
}

void pool_run(struct pool *pool)
{
    act(pool, CURL_SOCKET_TIMEOUT, 0);
}

void pool_free(struct pool *pool)
{
    if (!pool->multi)
        return;
    curl_multi_cleanup(pool->multi);
    event_free(pool->timer);
}
