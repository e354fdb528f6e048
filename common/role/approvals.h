/*
 * Actions that wait for the person. The operator lists them with GET /v0/approvals, as
 * {"approvals": [{"id", "kind", "details"}]}, and answers with POST /v0/approvals {"id", "allow"}. One that a new rule
 * would let through also has "offer", a rule set.
 */
#pragma once

#include "json/document.h"

#include <event2/event.h>

struct approvals;
struct approval;

/* `refusal` is NULL if the person allowed it, else the reason. The approval is freed afterwards. */
typedef void approval_done(const char *refusal, void *context);

/* With `has_panel`, a "questions" audit line tells the launcher of each change to the list. */
struct approvals *approvals_new(struct event_base *loop, bool has_panel);
void approvals_free(struct approvals *approvals);
/* Whether a question would be seen: there is a panel, or an operator has just looked at the list. */
bool approvals_are_watched(const struct approvals *approvals);

/* Takes over `details`, which the person sees. No answer in `seconds` is a refusal. NULL if too many are waiting. */
struct approval *approval_ask(struct approvals *approvals, const char *kind, json_t *details, int seconds,
                              approval_done *done, void *context);
void approval_offer(struct approval *approval, json_t *rules);
/* Withdraws it without calling `done`. Accepts NULL. */
void approval_cancel(struct approval *approval);

json_t *approvals_list(struct approvals *approvals);
/* False if nothing with that id is waiting. */
bool approvals_answer(struct approvals *approvals, const char *id, bool allow);
