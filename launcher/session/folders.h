/*
 * The folders that --add-dir gives the workspace's rules. Each has a sharness.workspace and a store of its own.
 *
 * A sandbox has there the rights that it has on all of /work, and max_files counts for each apart. The symlinks by
 * which a folder was named exist inside too. One that lies in the workspace or in another added folder needs nothing
 * more.
 *
 * A folder is refused if it holds the home or the workspace, holds or lies in the state or config folder, shares a git
 * folder with another as a worktree does, or is named through a symlink that a session could have made.
 */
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
