/* Fills the app's home. That is the app's to write, so no symlink in it is followed, and a reader parses its files. */
#pragma once

#include "launcher/setup/plan.h"

#define LIMIT_CONVERSATIONS_BYTES (1024 * MIB) /* copied by one launch */

/* `home` is the host's folder. With `agent`, only its listed settings last from one session to the next. */
MUST_CHECK bool agent_home_fill(const char *home, const json_t *agent, const struct setup_plan *plan,
                                struct error *error);
/* Adds the person's "don't ask again" to the agent's own settings. */
MUST_CHECK bool agent_home_remember(const char *home, const json_t *agent, const struct list *answers,
                                    struct error *error);
