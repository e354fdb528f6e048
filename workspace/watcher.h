/*
 * The reader that surveys a workspace and follows its changes. It can change no file: see orders.h for what it says.
 *
 * It leaves dependency folders alone, and shares its inotify watches equally with the added folders' watchers. It goes
 * on while the launcher is suspended, and takes its last look even if that was killed. While a command keeps it busy,
 * the covers that the session began with are checked ten times a second, and a new path waits for its turn. If one look
 * takes 15 seconds more than three times the first, the session ends. After 200 findings further ones are not reported,
 * though `changes` still lists all that is held.
 */
#pragma once

#include "survey/survey.h"

struct watcher_plan {
    struct survey_options options;
    bool is_staged;
    bool has_git; /* the workspace lies in a repository from the start */
    size_t most_watches;
    const char *own_git_name;   /* optional: the working tree's git folder, if that lies outside the workspace */
    int mounter, syncer;        /* its ends of two sockets. It ends when the second closes. */
    struct value_table *values; /* optional: it adds the hidden files' secrets */
    bool tells_writes;          /* with FOUND_WRITTEN */
    int notices;                /* an inotify instance, or -1 */
};

/* Starts it as a child. Returns its pid, or -1. */
pid_t watcher_start(const struct watcher_plan *plan, struct error *error);
