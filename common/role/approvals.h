/*
 * Actions that wait for the person. The operator lists them with GET /v0/approvals, as
 * {"approvals": [{"id", "kind", "details"}]}, and answers with POST /v0/approvals {"id", "allow"}.
 */
#pragma once

#include "json/document.h"

#include <event2/event.h>

struct approvals;
struct approval;

/* `refusal` is NULL if the person allowed it, else the reason. The approval is freed afterwards. */
typedef void approval_done(const char *refusal, void *context);

struct approvals *approvals_new(struct event_base *loop);
void approvals_free(struct approvals *approvals);

/* Takes over `details`, which the person sees. No answer in `seconds` is a refusal. NULL if too many are waiting. */
struct approval *approval_ask(struct approvals *approvals, const char *kind, json_t *details, int seconds,
                              approval_done *done, void *context);
/* Withdraws it without calling `done`. Accepts NULL. */
void approval_cancel(struct approval *approval);

json_t *approvals_list(const struct approvals *approvals);
/* False if nothing with that id is waiting. */
bool approvals_answer(struct approvals *approvals, const char *id, bool allow);
