/* An agent saves the person's "don't ask again" in a protected file. The launcher keeps those, in the agent's home. */
#pragma once

#include "fs/edits.h"

/* If this rename would only add such answers: logs them, removes `from`, and leaves `to` as it is. */
bool answers_take(struct edits *edits, const char *from, const char *to);
