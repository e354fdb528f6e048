/* What there is to put before the person: questions, recent refusals, held changes and messages. All is bounded. */
#pragma once

#include "manifest/manifest.h"

#define LIMIT_INBOX_ROWS 30 /* of each of the last three; the oldest goes */

struct session;
struct inbox;

enum shelf { SHELF_REFUSALS, SHELF_WORKSPACE, SHELF_MESSAGES, SHELF_COUNT };

struct inbox *inbox_new(struct session *session);
/* Accepts NULL. */
void inbox_free(struct inbox *inbox);
/* `on_change` (optional) is called when a question has come or gone. */
void inbox_watch(struct inbox *inbox, void (*on_change)(void *context), void *context);

/* Keeps a refusal, and fetches a role's questions when it says that they have changed. */
void inbox_read_line(struct inbox *inbox, enum role_id source, const json_t *line);
/* `offer` is optional. A text that is there already moves to the end, and is counted. */
void inbox_add(struct inbox *inbox, enum shelf shelf, const char *text, json_t *offer);
/* Each row is {"text", "count", "offer"}, oldest first. Borrowed. */
const json_t *inbox_shelf(const struct inbox *inbox, enum shelf shelf);

/* Each is an approval of role/approvals.h with its "role", oldest first. Borrowed. */
const json_t *inbox_questions(const struct inbox *inbox);
/* NULL if it no longer waits. */
const json_t *inbox_question(const struct inbox *inbox, const char *id);
/* A new array. */
json_t *inbox_questions_of(const struct inbox *inbox, enum role_id role);
/* One that is there already keeps its place and its text. */
void inbox_replace_questions(struct inbox *inbox, enum role_id role, const json_t *questions);
void inbox_drop_question(struct inbox *inbox, const char *id);
