/* What the guests' git needs to know of the added folders, which are mounted before the workspace. */
#pragma once

#include "session/info.h"

/* `config`, and after it what gives each folder's repositories their own. The caller frees it. */
char *added_extend_git_config(const struct session_info *session, const char *config);
