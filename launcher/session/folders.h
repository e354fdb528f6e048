/* The folders that --add-dir gives the workspace's rules. Each has a sharness.workspace and a store of its own. */
#pragma once

#include "base/error.h"

struct session;

/*
 * Once the state folder is open: takes the folders from the launcher's flag and the agent's. Sets `arguments` and
 * info.added, and extends info.writable.
 */
MUST_CHECK bool folders_admit(struct session *session, struct error *error);
/* Before the workspace's own program starts: has each folder mounted, and joins its namespaces. */
MUST_CHECK bool folders_mount(struct session *session, struct error *error);
/* Once all are mounted: a view has room for one private git folder at each path. */
MUST_CHECK bool folders_settle_git(struct session *session, struct error *error);
/* The agent's flags among the app's arguments, each after a space, for the command that resumes. The caller frees it.
 */
char *folders_resume_flags(const struct session *session);
