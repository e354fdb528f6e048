/* Relays between the person's terminal and a sandbox's pty, so that nothing confined holds the real one. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct terminal;

/* Takes over the pty's master, and gives the pty the real terminal's modes and size. */
struct terminal *terminal_new(struct event_base *loop, int master);
/* Copies the size and, while this process is in the foreground, takes the keyboard in raw mode. */
void terminal_resume(struct terminal *terminal);
/* Takes the output that is in the pty now. No write waits, so the real terminal may be behind afterwards. */
void terminal_take_rest(struct terminal *terminal);
bool terminal_is_behind(const struct terminal *terminal);
/* Restores the real terminal's modes. */
void terminal_suspend(struct terminal *terminal);
/* Waits briefly for the output, and suspends. Accepts NULL, as do the four above. */
void terminal_free(struct terminal *terminal);
