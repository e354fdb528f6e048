/* The policy files named on a command line. */
#pragma once

#include "base/options.h"
#include "policy/policy.h"

/*
 * One file gives its policy, and several give the list of them, to be composed by intersection. "-" is standard input.
 * NULL on failure. *unreadable (optional) tells a missing file from a refused one.
 */
json_t *layers_load(const struct list *paths, bool *unreadable, struct error *error);
/* Parses a `policy` command's options and loads its operands. On failure it says why, and sets the exit status. */
json_t *layers_from_arguments(int argc, char **argv, const struct flag *flags, int *status);
/* The name under which file_open finds an operand. */
const char *layers_path(const char *operand);
/* A --workspace value with its symlinks resolved, or NULL if it cannot be a workspace. The caller frees it. */
char *layers_workspace(const char *given, struct error *error);
