/*
 * A command's visit to the workspace. Its supervisor holds a socket to the syncer (see workspace/sync/) from before the
 * command starts until the last of its processes has ended. If that becomes readable unasked, they must end.
 */
#pragma once

#include "base/bounds.h"
#include "base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

/* Each is a message's first byte. The first two come with the socket, on the lifeline. */
enum visit_step {
    VISIT_BEGIN = 'b',
    VISIT_BEGIN_WITH_GIT = 'g', /* its text names git, so it is to see the session's held changes */
    VISIT_END = 'e',            /* the command has ended, and processes of it run on */
    VISIT_END_ALL = 'a',        /* it has ended, and none does */
    VISIT_LEAVE = 'l',          /* the last one has ended. It gets no answer. */
    VISIT_APP_STARTS = 'p',     /* from the launcher, on the lifeline, with no socket */
    VISIT_ANSWER = 'n',         /* from the syncer, with a notice */
    VISIT_STOP = 's',           /* from the syncer */
};

enum { VISIT_NOTICE_BYTES = 2048 };

/* One socket for the workspace, and one for each added folder. A zeroed one has none. */
struct workspace_sockets {
    int fds[LIMIT_WORKSPACES];
    size_t count;
};

/* Waits until the person's changes have flowed in. Sets errno. `visit` starts zeroed, and is always to be left. */
MUST_CHECK bool visit_begin(const struct workspace_sockets *lifelines, bool names_git, struct workspace_sockets *visit);
/*
 * Waits until the command's changes have flowed out or are held. `notice` is what to tell its caller, or "". False if
 * its processes must end.
 */
bool visit_end(const struct workspace_sockets *visit, bool has_processes, char notice[VISIT_NOTICE_BYTES]);
void visit_leave(const struct workspace_sockets *visit);
