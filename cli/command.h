/* One command of sharness-ai. Each is defined in a file of its own and listed in main.c. */
#pragma once

#include "base/options.h"

struct command {
    const char *name;    /* one or two words */
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    /* argv[0] is the name's last word. main.c answers --help. Returns the exit status. */
    int (*run)(int argc, char **argv);
};
