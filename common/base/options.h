/* Command-line options, from a table. */
#pragma once

#include "base/error.h"
#include "base/list.h"

/* Set one of the three targets. The table ends with a zeroed row. */
struct flag {
    const char *name;    /* without the dashes */
    const char **value;  /* --name VALUE or --name=VALUE, at most once; it must start as NULL */
    struct list *values; /* the same, repeatable */
    bool *present;       /* --name */
    bool required;
};

/*
 * Reads argv[1..]. Other words, and everything after "--", go to `operands`; with NULL there they are refused.
 * With `stop_at_operand`, the first other word ends the options too, as it must before a command to run.
 */
MUST_CHECK bool options_parse(int argc, char **argv, const struct flag *flags, struct list *operands,
                              bool stop_at_operand, struct error *error);
/* Whether --help or -h comes before any "--". */
bool options_want_help(int argc, char **argv);
/* `command`, and then argv[1] up to argv[count - 1] as a shell needs them. The caller frees it. */
char *options_as_typed(const char *command, char **argv, size_t count);
