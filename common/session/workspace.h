/* Runs sharness.workspace, for the launcher or for sharness.bash on its own. */
#pragma once

#include "base/bounds.h"
#include "io/lines.h"
#include "session/info.h"

/* How long a look through the workspace may take, beyond three times what the first one took. */
enum { LIMIT_LOOK_SECONDS = 15 };

#define WORKSPACE_DIED "sharness.workspace died, so the session ends"

/* The descriptors in the program's answer. Those that it does not have are left out. */
enum { ANSWER_INFO, ANSWER_USER_NAMESPACE, ANSWER_MOUNT_NAMESPACE, ANSWER_STAGE_LOCK, ANSWER_FUSE, ANSWER_COUNT };

/*
 * `finding` (taken over) is the details of an audit event named "workspace", with a "message" for the person.
 * `is_fatal` means that a rule no longer holds, so the session must end.
 */
typedef void workspace_report(void *context, json_t *finding, bool is_fatal);

struct workspace {
    /*
     * The program keeps the covers for as long as anyone holds this socket. It becomes readable once they no longer
     * hold. It is -1 where there are none. Each command begins with a message on it: see visit.h.
     */
    int lifeline;
    int fuse, stage_lock, output; /* or -1 */
    const char *added;            /* borrowed: the path of an added folder, which its messages then name; else NULL */
    bool has_failed;
    struct lines findings;
    workspace_report *report;
    void *context;
};
#define WORKSPACE_NONE ((struct workspace){.lifeline = -1, .fuse = -1, .stage_lock = -1, .output = -1})

/* `workspace` starts as WORKSPACE_NONE, and is for workspace_finish after a failure too. */
MUST_CHECK bool workspace_start(struct workspace *workspace, const struct manifest *manifest,
                                const struct session_info *info, bool best_effort, struct error *error);
/*
 * Waits for the mounts and sets info->mounts. It moves the calling process, which has one thread, into their mount
 * namespace, and an ordinary user's into a user namespace with the same ids. A program that is started afterwards
 * makes its namespaces within those, so one process can join several in turn.
 */
MUST_CHECK bool workspace_join(struct workspace *workspace, struct session_info *info, struct error *error);
/* Says the program's messages, and reports its findings. */
void workspace_listen(struct workspace *workspace, struct event_base *loop, workspace_report *on_finding,
                      void *context);
/* Once every sandbox has ended: reports the last findings, and waits for the mounts to go. */
void workspace_finish(struct workspace *workspace);
