/* Requests that wait while the person is asked. Equal ones share a question, a no is kept, and the rate is bounded. */
#pragma once

#include "role/role.h"

#define LIMIT_OPEN_QUESTIONS 16
#define LIMIT_QUESTION_BURST 32 /* questions that nobody has answered; an answer gives one back */
#define LIMIT_QUESTION_MS 5000  /* beyond those, one in so long */
#define LIMIT_REMEMBERED_REFUSALS 4096

struct questions;
struct waiter;

enum answer {
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_AGAIN, /* judge it afresh: the rules have changed, or the person allowed another request alone */
};

struct waiter_events {
    /* By role->manifest, which has just changed. */
    bool (*needs_no_answer)(void *context);
    /* `reason` goes with a no. The waiter is gone by then. */
    void (*answered)(void *context, enum answer answer, const char *reason);
};

/* All borrowed. */
struct inquiry {
    const char *kind;
    json_t *details; /* what the person sees of the request */
    json_t *offer;   /* the rule set that would allow it; NULL if the rules do, and ask for each request */
    /* Optional: with it, requests with one offer share a question, and "once" is for those whose text is the same. */
    const char *request;
    const struct waiter_events *events;
    void *context;
};

struct questions *questions_new(struct role *role);
/* Once every waiter has left. Accepts NULL. */
void questions_free(struct questions *questions);
/* After an amendment. */
void questions_reconsider(struct questions *questions);

/* NULL if it cannot wait, and then *reason says why. */
struct waiter *question_ask(struct questions *questions, const struct inquiry *inquiry, const char **reason);
/* Accepts NULL. */
void question_leave(struct waiter *waiter);
