/*
 * The panel, in which the person answers. Only the person's own key changes the card on the screen, and a choice counts
 * only once that card has been there a moment, to its last line.
 */
#pragma once

#include "launcher/foreground/terminal.h"

struct session;
struct panel;

struct panel *panel_new(struct session *session, unsigned hotkey);
/* For program.on_terminal. */
void panel_attach(void *panel, struct terminal *terminal);
/* Accepts NULL. */
void panel_free(struct panel *panel);
