/* Relays between the person's terminal and a sandbox's pty, so that nothing confined holds the real one. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/ioctl.h>

struct terminal;

/* Whether another job has the keyboard. */
bool terminal_is_in_background(void);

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

/* For one who shares the terminal with the program. */
struct terminal_hooks {
    void (*typed)(void *context, const char *data, size_t length);  /* in place of passing it to the program */
    void (*output)(void *context, const char *data, size_t length); /* the program's, once it is queued */
    void (*resized)(void *context);
    void (*yield)(void *context); /* the program's output must flow: end any terminal_hold */
    void (*end)(void *context);   /* after the last output */
};

void terminal_hook(struct terminal *terminal, const struct terminal_hooks *hooks, void *context);
/* To the program, and to the person. */
void terminal_type(struct terminal *terminal, const char *data, size_t length);
void terminal_show(struct terminal *terminal, const char *data, size_t length);
/* While it is held, the program's output waits in the pty. */
void terminal_hold(struct terminal *terminal, bool is_held);
struct winsize terminal_size(const struct terminal *terminal);
/* Narrows the pty for a moment, since a program that fills the screen draws it all when its size changes. */
void terminal_ask_for_redraw(struct terminal *terminal);
