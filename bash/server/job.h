/* One command from request to audit line: admission, approval, the time limit, and how it ended. */
#pragma once

#include "bash/server/admission.h"
#include "bash/server/running.h"

struct job;

struct outcome {
    int exit, signal; /* `exit` is 128 plus the signal, if there was one */
    int64_t ms;
    size_t filtered;
    const char *stopped_by;        /* "timeout_s", "max_memory_mb", "max_pids" or NULL */
    const char *notice;            /* what to tell the caller about that, or NULL */
    const struct refusal *refusal; /* set if it never ran */
};

struct job_events {
    struct running_events streams;
    /* Called once, from the event loop. The job is freed afterwards, and must not be used in it. */
    void (*ended)(void *context, const struct outcome *outcome);
};

/* Takes over what the invocation holds. NULL, with the refusal already in the audit log, if it may not run. */
struct job *job_start(struct service *service, struct invocation *invocation, const struct job_events *events,
                      void *context, struct refusal *refusal);
bool job_awaits_approval(const struct job *job);
/* For its input and output. */
struct running *job_running(const struct job *job);
/* A signal that would end a command also withdraws one that waits for approval. */
void job_signal(struct job *job, int number);
/* The caller has gone: kills the command, without calling `ended`. Accepts NULL. */
void job_cancel(struct job *job);
