/* Shares the person's terminal between the app and the panel: its keys, its screen, its bell and its title. */
#pragma once

#include "launcher/foreground/terminal.h"
#include "launcher/panel/keys.h"

struct screen;

struct screen_events {
    void (*opened)(void *context);
    /* A key in the panel. One that did not come alone may be part of a paste or of a reply, and answers nothing. */
    void (*pressed)(void *context, unsigned code, bool is_alone);
    /* Any other input in the panel. */
    void (*disturbed)(void *context);
    void (*resized)(void *context);
    void (*closed)(void *context);
};

/* `hotkey` opens the panel, with Ctrl. */
struct screen *screen_new(struct event_base *loop, unsigned hotkey, const struct screen_events *events, void *context);
/* Until the terminal is freed. */
void screen_attach(struct screen *screen, struct terminal *terminal);
/* Accepts NULL. */
void screen_free(struct screen *screen);

/* These three are for an open panel. */
void screen_draw(struct screen *screen, const char *text);
struct winsize screen_size(const struct screen *screen);
/* Whether the terminal has yet to take what was drawn. */
bool screen_is_behind(const struct screen *screen);
/* Gives the app its screen back, unless it has it. */
void screen_close(struct screen *screen);

/* Marks the title while questions wait. With `rings`, also the bell and a desktop notification. */
void screen_signal(struct screen *screen, size_t waiting, bool rings);
/* Such as "Ctrl-]". */
const char *screen_key_name(const struct screen *screen);
