/*
 * Changes the rules of the running session, one amendment at a time: prepare all that can fail, write the amendment in
 * the signed log, and only then put it in force. A role that does not take it ends the session.
 */
#pragma once

#include "json/document.h"

#define LIMIT_AMENDMENT_BYTES (64 * KIB)

struct session;
struct amender;
struct change;

struct change_request {
    json_t *rules; /* a rule set */
    unsigned mode; /* 0 to add it; else RULES_REMOVE, and perhaps RULES_EXACT */
    bool keeps;    /* in the manifest's file too */
};

struct change_outcome {
    const char *failure; /* or NULL */
    bool has_changed;    /* the session's rules; false if they already said so */
    const char *news;    /* what else the person should know, or "" */
};

typedef void change_done(const struct change_outcome *outcome, void *context);

struct amender *amender_new(struct session *session);
/* Once the spawners have greeted: builds a view anew when its spawner finds it stale. */
void amender_watch_views(struct amender *amender);
/* Calls no `done`. Accepts NULL. */
void amender_free(struct amender *amender);
/* The latest amendment's hash, or NULL. */
const char *amender_latest(const struct amender *amender);
/* When the log has taken what waited. Accepts NULL. */
void amender_resume(struct amender *amender);

/* `done` is called once, from the event loop. */
struct change *change_start(struct amender *amender, struct change_request request, change_done *done, void *context);
/* The change goes on, and `done` is not called. Accepts NULL. */
void change_forget(struct change *change);
