#include "kms/worker.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <pthread.h>
#include <sys/eventfd.h>

#define STACK_BYTES MIB

struct worker {
    LIST_ENTRY(worker) link;
    struct workers *workers;
    pthread_t thread;
    int bell;
    struct event *rung;
    void (*work)(void *context), (*done)(void *context);
    void *context;
};

static void *run(void *context)
{
    const struct worker *worker = context;
    worker->work(worker->context);
    eventfd_write(worker->bell, 1);
    return NULL;
}

static void finish(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    AUTO_FREE struct worker *worker = context;
    pthread_join(worker->thread, NULL);
    LIST_REMOVE(worker, link);
    worker->workers->count--;
    event_free(worker->rung);
    close(worker->bell);
    worker->done(worker->context);
}

bool worker_start(struct workers *workers, struct event_base *loop, void (*work)(void *context),
                  void (*done)(void *context), void *context, struct error *error)
{
    if (workers->count >= LIMIT_WORKERS)
        return fail(error, "sharness.kms is busy with %d other keys: try again", LIMIT_WORKERS);
    AUTO_CLOSE int bell = eventfd(0, EFD_CLOEXEC);
    AUTO_FREE struct worker *worker = allocate(sizeof *worker);
    *worker = (struct worker){.workers = workers, .bell = bell, .work = work, .done = done, .context = context};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int problem = bell < 0 ? errno : pthread_create(&worker->thread, &attributes, run, worker);
    pthread_attr_destroy(&attributes);
    if ((errno = problem))
        return fail_errno(error, "sharness.kms cannot start a thread, for which its policy's max_pids must leave room");
    worker->rung = must(event_new(loop, fd_take(&bell), EV_READ, finish, worker));
    event_add(worker->rung, NULL);
    LIST_INSERT_HEAD(&workers->running, worker, link);
    workers->count++;
    worker = NULL;
    return true;
}

void workers_finish(struct workers *workers)
{
    while (!LIST_EMPTY(&workers->running))
        finish(-1, 0, LIST_FIRST(&workers->running));
}
