/* What Claude Code needs in order to start in a session, and what it brings of the person's own set-up. */
#pragma once

#include "confine/view.h"

/* Seeds the app's home (a host path) and shows the person's CLAUDE.md, skills and the like in it, read-only. */
MUST_CHECK bool claude_prepare_home(const char *home, const char *workspace, const char *instructions,
                                    struct view *view, struct error *error);
