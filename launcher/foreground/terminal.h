/* Relays between the person's terminal and a sandbox's pty, so that nothing confined holds the real one. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct terminal;

/* Takes over the pty's master, and gives the pty the real terminal's modes and size. */
struct terminal *terminal_new(struct event_base *loop, int master);
/* Copies the size and, while this process is in the foreground, takes the keyboard in raw mode. */
void terminal_resume(struct terminal *terminal);
/* Passes on the waiting output and restores the real terminal's modes. */
void terminal_suspend(struct terminal *terminal);
/* Suspends first. Accepts NULL, as do the two above. */
void terminal_free(struct terminal *terminal);
