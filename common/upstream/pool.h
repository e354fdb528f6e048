/* One libcurl multi handle, with its kept connections, driven by the event loop. */
#pragma once

#include <curl/curl.h>
#include <event2/event.h>
#include <stdbool.h>

struct pool {
    struct event_base *loop;
    CURLM *multi;
    struct event *timer;
    /* Called outside libcurl, with the handle's CURLOPT_PRIVATE. It must remove the handle. */
    void (*finished)(void *owner, CURLcode result);
    bool expects_more; /* a transfer sets it when it has read a full buffer and has room for another */
};

void pool_start(struct pool *pool, struct event_base *loop, void (*finished)(void *owner, CURLcode result));
/* Lets libcurl do what is due, without waiting for the timer. Never call it from one of libcurl's callbacks. */
void pool_run(struct pool *pool);
/* Accepts a pool that was never started. */
void pool_free(struct pool *pool);
