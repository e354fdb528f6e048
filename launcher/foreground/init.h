/* The first process of a foreground sandbox: it starts the program, passes on signals, and reaps. */
#pragma once

#include "launcher/foreground/foreground.h"

/*
 * Messages on the channel. The init first sends a struct error with the listeners and then the pty's master, if there
 * is a terminal; its text is empty on success. After that each message is one byte: from outside, 0 to start and then
 * signal numbers; from the init, the signal that stopped the program.
 */
enum { INIT_START = 0 };

/* `streams` replace the standard three where they are not -1. */
__attribute__((noreturn)) void init_run(struct sandbox *sandbox, const struct program *program, int channel,
                                        const int streams[3]);
