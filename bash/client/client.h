/*
 * The shell client. It is static, needs only the C library, and runs nothing itself.
 *
 * The command gets the caller's arguments, folder, umask and open-file limit. A folder that the profile cannot see is
 * refused. Only what the command reads is taken from standard input, so `while read x; do sh -c ...; done` works; one
 * that enlarges its input pipe takes as much as that holds. Both output streams keep their order when they go to one
 * place, and a reader that leaves causes SIGPIPE.
 *
 * If standard input and output are the caller's foreground terminal, the command gets one of its own. HUP, INT, QUIT,
 * TERM, TSTP and CONT go to its process group; USR1, USR2, ALRM and WINCH to the command. The client exits with the
 * command's status, or dies of its signal.
 */
#pragma once

#include "bash/invocation.h"
#include "shell/frame.h"

/* A connection to the bridge. */
struct wire {
    int fd;
    struct buffer received;
    size_t taken;
};

/* Connects and starts the command. The wire is to be closed after a failure too. */
MUST_CHECK bool wire_open(struct wire *wire, const struct invocation *invocation, struct error *error);
/* A failure shows when the connection is next read. */
void wire_send(const struct wire *wire, enum frame_type type, const void *payload, size_t length);
void wire_send_number(const struct wire *wire, enum frame_type type, uint32_t number);
/* Reads once. False if the connection has ended. */
MUST_CHECK bool wire_receive(struct wire *wire);
/* The payload of the next whole frame, valid until wire_receive; or NULL. */
const char *wire_next(struct wire *wire, struct frame *frame);
void wire_close(struct wire *wire);

#define WIRE_LOST "the connection to sharness.bash was lost, and the command was stopped"

/*
 * Standard input is looked at, not taken, until the command has read it. So a command that reads nothing leaves it all
 * for the next one, as in `while read line; do sh -c ...; done`. Only a terminal or device cannot be read this way.
 */
struct input {
    enum { INPUT_NONE, INPUT_FILE, INPUT_PIPE, INPUT_SOCKET, INPUT_DEVICE } kind;
    int copy[2];        /* a pipe for tee(2) */
    size_t outstanding; /* sent and not yet consumed */
};

void input_open(struct input *input);
/* Whether to wait for standard input now. */
bool input_is_wanted(const struct input *input);
/* The length of what is there, 0 at its end, or -1 for nothing yet. */
ssize_t input_peek(struct input *input, char data[LIMIT_FRAME_BYTES]);
void input_consume(struct input *input, size_t length);

/* Whether standard input and output are the terminal, and this process is in its foreground. */
bool terminal_is_ours(void);
bool terminal_is_foreground(void);
uint32_t terminal_window(void);
/* The command's own terminal edits lines and echoes, so this one passes bytes as they are. */
void terminal_make_raw(void);
void terminal_restore(void);

/* Fills in this process's environment, umask, descriptor limit and working folder, or `directory` as seen from there.
 */
MUST_CHECK bool invocation_inherit(struct invocation *invocation, const char *directory, struct error *error);
/* Runs the command with this process's streams and signals, and returns its exit status or dies of its signal. */
int attach_run(struct invocation *invocation);
/* Serves MCP on standard input and output. `profile` (optional) is the default for its commands. */
int mcp_serve(const char *profile);
