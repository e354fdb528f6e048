/* New file views for the profiles whose policy an amendment changes. sharness.bash --views builds them. */
#pragma once

#include "manifest/manifest.h"

struct session;
struct views;

/* `failure` is NULL if each spawner has its next view. The build is freed afterwards. */
typedef void views_done(const char *failure, void *context);

bool views_differ(const struct manifest *before, const struct manifest *after);
/* `done` is called once, from the event loop. NULL on failure. */
struct views *views_build(struct session *session, const struct manifest *after, views_done *done, void *context,
                          struct error *error);
/* Accepts NULL. */
void views_cancel(struct views *views);
/* Later commands get them. Call it before session->rules becomes `after`. */
MUST_CHECK bool views_commit(const struct session *session, const struct manifest *after, struct error *error);
