/* The one error convention: a function returns false (or NULL, or -1) and leaves a sentence for the user. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>

struct error {
    char text[4096];
};

/* The statuses with which `run`, `launch` and the roles report their own failures. */
enum { EXIT_CHECK_FAILED = 1, EXIT_USAGE = 2, EXIT_REFUSED = 125, EXIT_UNENFORCEABLE = 126, EXIT_NO_COMMAND = 127 };

PRINTF_LIKE(2) void error_set(struct error *error, const char *format, ...);
/* Appends ": " and the meaning of errno, which it keeps. */
PRINTF_LIKE(2) void error_set_errno(struct error *error, const char *format, ...);
/* Puts context and ": " in front of the present sentence. */
PRINTF_LIKE(2) void error_prefix(struct error *error, const char *format, ...);

/* `return fail(error, ...)`. Macros, so that the compiler and the analyser see the false. */
#define fail(...) (error_set(__VA_ARGS__), error_false())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_false())
#define fail_within(...) (error_prefix(__VA_ARGS__), error_false())
static inline bool error_false(void)
{
    return false;
}

/* Writes "program: message" on standard error, with control characters escaped. */
PRINTF_LIKE(1) void say(const char *format, ...);
void say_as(const char *program, const char *message);
/* The same for whole lines that are already safe for a terminal. */
void say_verbatim(const char *lines);
/* From now on this process, but no child that it forks, gives each text to `write`. NULL ends that. */
void say_through(void (*write)(void *context, const char *text), void *context);
/* Says the error and returns `status`: `return report(&error, EXIT_USAGE);` */
int report(const struct error *error, int status);
