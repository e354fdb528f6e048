/*
 * The half of sharness.bash that starts commands. It holds no key and parses no HTTP.
 *
 *   spawner      one for each profile, inside the profile's namespaces; each pair of channels that it is sent gets a
 * supervisor supervisor   one for each command; it stays outside Landlock and the caps, and outlives every descendant
 *   leader       the supervisor's child: it confines itself, and only then reads the invocation and becomes the command
 *
 * A supervisor gets ORDER_RUN, answers REPORT_STARTED, and takes orders until it sends REPORT_ENDED. If its socket
 * closes before ORDER_DETACH, it kills all that the command started.
 *
 * A process under Landlock cannot mount, so the spawners start before the server confines itself. While one command
 * runs, the profile's next sandbox is built and waits: ps shows it as two more processes.
 */
#pragma once

#include "bash/invocation.h"
#include "confine/sandbox.h"
#include "session/visit.h"

/* The two sockets of one command. They can be made ready before their command is known, and are used once. */
struct channels {
    int control;    /* to the supervisor: orders and reports */
    int invocation; /* to the leader */
};

struct order {
    enum { ORDER_RUN, ORDER_SIGNAL, ORDER_RESIZE, ORDER_KILL, ORDER_DETACH } kind;
    uint32_t number;          /* the invocation's length, a signal, or a window */
    uint32_t streams, window; /* of ORDER_RUN */
    uint32_t names_git;       /* the same; see VISIT_BEGIN_WITH_GIT */
    uint32_t is_retry;        /* the same: after ESTALE */
}; /* ORDER_DETACH comes with the output streams, which background processes may go on writing to */

enum cap { CAP_NONE, CAP_MEMORY, CAP_PIDS };

struct report {
    enum { REPORT_STARTED, REPORT_STOPPED, REPORT_ENDED } kind;
    int wait_status;
    enum cap reached;
    bool under_rlimits; /* the kernel then does not tell when a cap is reached */
    int failure; /* the errno with which the command could not be started, or 0. After ESTALE, new channels work. */
    char notice[VISIT_NOTICE_BYTES]; /* what became of its changes to the workspace */
}; /* REPORT_STARTED comes with the server's ends of the three streams; an absent one is /dev/null */

struct spawn_plan {
    struct sandbox sandbox;
    struct cgroup parent;               /* borrowed: where each command's cgroup is made; zeroed if nowhere */
    const char *workspace;              /* optional */
    struct workspace_sockets lifelines; /* borrowed: held open for as long as a command may run */
    int link;                           /* borrowed, or -1: see session/link.h */
    bool keep_background;
    const char *fresh_home;    /* optional: the home's path, if each command is to have an empty one */
    struct timespec view_time; /* when the view was built; zero once it is left as it is, though stale */
};

/* A spawner that is building its view. The caller closes both sockets. */
struct new_spawner {
    pid_t pid;
    int outcome, channel;
};

/* It will listen on each of `addresses`, in the profile's own network. */
MUST_CHECK bool spawner_start(struct spawn_plan *plan, const struct list *addresses, struct new_spawner *spawner,
                              struct error *error);
/*
 * Returns the socket to it, or -1. It ends, with every command, when that socket closes. `listeners` gets one for each
 * of those addresses. `parent` is its plan's.
 */
int spawner_await(struct new_spawner *spawner, const struct cgroup *parent, int *listeners, size_t listener_count,
                  struct error *error);
/* A view that is on its way to a spawner. A zeroed one is none. */
struct next_view {
    struct view view;
    int mounts; /* its namespace, or 0 */
    struct timespec time;
    unsigned answer_count; /* to LINK_STALE */
};

/* link.c, for spawner.c. Each is false if the spawner cannot go on. */
MUST_CHECK bool link_greet(int link);
/* Takes what the link holds now, and closes it at its end. */
MUST_CHECK bool link_follow(struct spawn_plan *plan, struct next_view *next);
/* Whether the host has replaced a granted file, so that the view shows the old one. */
bool link_has_stale_view(const struct spawn_plan *plan);
/* Then it asks the launcher for the same view anew, and waits for that. */
MUST_CHECK bool link_refresh(struct spawn_plan *plan, struct next_view *next);
void next_view_free(struct next_view *next);
/*
 * Unconfined, in the launcher's mount namespace: builds the sandbox's view beside a running spawner, and sends it
 * there. `handles` are those of its LINK_HELLO.
 */
MUST_CHECK bool link_send_view(struct sandbox *sandbox, int link, const int *handles, struct error *error);

/* For spawner.c. `children` is a signalfd for SIGCHLD. */
_Noreturn void supervisor_run(struct spawn_plan *plan, struct channels channels, int children);

/* The command's ends of its standard streams, and the server's. */
struct streams {
    int inner[3], outer[3];
};

/* For supervisor.c. A terminal becomes the caller's controlling one. Sets errno. */
MUST_CHECK bool streams_open(const struct order *order, struct streams *streams);
void streams_resize(int terminal, uint32_t window);
/* For supervisor.c, in a new child. ORDER_RUN arrives on `supervisor`, with the inner streams. */
_Noreturn void leader_run(struct spawn_plan *plan, int supervisor, int invocation_socket);
