/* Amends deployed roles, which have no launcher to do it. net and llm each have a chain of their own. */
#pragma once

#include "launcher/session/state.h"

/* Gives each role its part of a rule set, and says what each now holds. After a failure one of them may have changed.
 */
MUST_CHECK bool deployed_amend(const struct control *control, const json_t *rules, bool removes, struct error *error);
