/*
 * Runs one program in a sandbox, in the foreground: for `run` and for a session's app. The program has a process
 * session of its own, and a fresh pty if this process has a terminal. Bytes, window size, signals and stops are
 * relayed.
 */
#pragma once

#include "confine/sandbox.h"
#include "launcher/foreground/terminal.h"

#include <event2/event.h>

struct foreground;

struct program {
    const char *path; /* inside the sandbox */
    char *const *argv;
    char *const *environment;
    const char *directory;     /* "/" is used if this is not in the view */
    const struct list *listen; /* optional: addresses to listen on inside the sandbox's network namespace */
    /* Optional: called before it runs, if it has a terminal. */
    void (*on_terminal)(void *context, struct terminal *terminal);
    void *context;
    const struct list *hide; /* with a VIEW_BENEATH: the globs of fs.hide */
};

/* Builds the sandbox (caps_prepare is the caller's job) and holds the program back. NULL on failure. */
struct foreground *foreground_prepare(struct sandbox *sandbox, const struct program *program, struct error *error);
/* Hands over the listener for program.listen's entry `index`. */
int foreground_take_listener(struct foreground *foreground, size_t index);
/*
 * Lets the program run, and runs the loop until it has ended or someone breaks the loop. Nothing of the sandbox is left
 * then. Returns its exit code: 128+N for a signal, 126 if it could not be confined or executed, 127 if it is missing.
 */
int foreground_run(struct foreground *foreground, struct event_base *loop);
/* Kills the sandbox if it is still there. Accepts NULL. */
void foreground_free(struct foreground *foreground);
