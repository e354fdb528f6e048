/* New file views for the profiles whose policy an amendment changes. sharness.bash --views builds them. */
#pragma once

#include "manifest/manifest.h"

struct session;
struct views;

/* Whether each spawner has its next view. Then `message` may be NULL. The build is freed afterwards. */
typedef void views_done(bool are_built, const char *message, void *context);

bool views_differ(const struct manifest *before, const struct manifest *after);
/* `done` is called once, from the event loop. NULL on failure. `narrows` is as in struct session_info. */
struct views *views_build(struct session *session, const struct manifest *after, bool narrows, views_done *done,
                          void *context, struct error *error);
/* The same for one profile, whose rules stay as they are. */
struct views *views_renew(struct session *session, size_t profile, views_done *done, void *context,
                          struct error *error);
/* Accepts NULL. */
void views_cancel(struct views *views);
/* Later commands get them. Call it before session->rules becomes `after`. */
MUST_CHECK bool views_commit(const struct session *session, const struct manifest *after, struct error *error);
