/* One session, as the launcher's files share it. main.c reads the arguments and session.c runs the steps. */
#pragma once

#include "base/pace.h"
#include "io/outlet.h"
#include "launcher/audit/log.h"
#include "launcher/foreground/foreground.h"
#include "launcher/panel/inbox.h"
#include "launcher/rules/ports.h"
#include "launcher/session/messages.h"
#include "launcher/session/state.h"
#include "session/workspace.h"
#include "tls/identity.h"

/* The command line. */
struct launch {
    const char *manifest, *hash, *root_key, *workspace, *state, *audit;
    const char *resume; /* optional: the command, up to the app, that starts such a session again */
    unsigned panel_key; /* with Ctrl; 0 for no panel */
    struct list secrets, folders, app;
    bool stage, no_undo, best_effort, summary;
};

/* The arguments for a daemon, and the descriptors that it inherits and the launcher then closes. */
struct inheritance {
    struct list arguments;
    int *fds;
    size_t fd_count;
};

/* A started role, or for ROLE_APP the bridge. */
struct daemon {
    struct session *session;
    enum role_id role;
    pid_t pid;
    struct lines audit, messages;
    bool is_ready;
};

struct session {
    const struct launch *launch;
    const struct manifest *manifest;
    const struct manifest *rules; /* that, as amended */
    struct session_info info;
    char *program;
    struct list arguments;      /* the app's, with the added folders */
    struct list agents_folders; /* those that its own flag named, each with the flag */
    char id[SESSION_ID_SIZE];
    int lock;                   /* on the session's folder */
    struct inheritance secrets; /* until kms has them */
    int identities[ROLE_COUNT]; /* until each role has its own */
    struct event_base *loop;
    struct audit_log *log;
    struct pace audit_pace;
    struct workspace workspaces[LIMIT_WORKSPACES]; /* by session_workspace's numbers */
    struct daemon daemons[ROLE_COUNT];
    struct guests guests;
    struct ports ports;
    struct amender *amender;
    struct setup *setup;
    struct inbox *inbox;
    struct messages *messages;
    struct control control; /* use session_control */
    bool has_panel, prints_summary, is_ending;
    int failure; /* the exit status, once something has stopped the session */
    char *cause;
};

/* Returns the exit status. */
int session_run(const struct launch *launch);
/* Records why, unless there is an earlier cause, and breaks the loop. */
PRINTF_LIKE(3) void session_stop(struct session *session, int status, const char *format, ...);

/* For calls to the roles, once the app's sandbox has been forked, which must not inherit the key. NULL on failure. */
const struct control *session_control(struct session *session, struct error *error);

/* Keeps a file that the person named, such as a secret's, from every sandbox. */
MUST_CHECK bool session_hide(struct session *session, const char *path, struct error *error);

/* admit.c: whether this manifest may run on this workspace. Sets the manifest, and those two paths of `info`. */
MUST_CHECK bool admit_session(struct session *session, struct error *error);

/* secrets.c: turns each --secret into a descriptor for kms, and erases the variables that held one. */
MUST_CHECK bool secrets_open(struct session *session, struct error *error);
/* Once `info` has all that the guests can write: starts a renewer for each cmd: source with refresh_s. */
MUST_CHECK bool secrets_start_renewers(struct session *session, struct error *error);

/* roles.c. inheritance_add takes over `fd` and adds --FLAG=fd:N; it is false for a negative one. */
bool inheritance_add(struct inheritance *inheritance, const char *flag, int fd);
/* Adds a copy of `fd`, and returns the copy's number. */
int inheritance_share(struct inheritance *inheritance, int fd);
void inheritance_free(struct inheritance *inheritance);
/* A sealed file that holds it, or -1. */
int manifest_seal(const struct manifest *manifest, struct error *error);
/* The role's listener in the session's folder, or -1. */
int role_listen(const struct session *session, enum role_id role, struct error *error);
/* kms, net and llm, which do without the workspace. */
MUST_CHECK bool roles_start_outside(struct session *session, struct error *error);
/* fs and bash, once this process has joined the workspace's namespaces. */
MUST_CHECK bool roles_start_inside(struct session *session, struct error *error);
/* Adds what every daemon is given, and starts one. */
MUST_CHECK bool role_launch(struct session *session, enum role_id role, struct inheritance *inheritance,
                            struct error *error);

/* daemons.c. The role's program, open, or -1; errno is EKEYREJECTED if the manifest pins another. */
int daemon_open_program(const struct session *session, enum role_id role, struct error *error);
void daemon_environment(enum role_id role, struct list *environment);
MUST_CHECK bool daemon_start(struct session *session, enum role_id role, const struct inheritance *inheritance,
                             struct error *error);
/* After SIGCHLD: stops the session if a daemon has ended. */
void daemons_reap(struct session *session);
/* Runs the loop until the role (or with ROLE_NONE every started one) is ready. False if the session has stopped. */
MUST_CHECK bool daemons_await(struct session *session, enum role_id role);
/* Reads no further audit lines while the log is behind, so that the roles come to wait. */
void daemons_follow_log(struct session *session);
/* Ends them, the workspace and all that they started, and logs their last lines. */
void daemons_stop(struct session *session);

/* app.c: sets `program`. */
MUST_CHECK bool app_find(struct session *session, struct error *error);
MUST_CHECK bool app_make_folders(const struct session *session, struct error *error);
/* Builds the app's sandbox and starts its bridge, then runs it. Returns the exit status. */
int app_run(struct session *session);
