/* Why a request is not done: what every role tells its caller and writes in the audit log. */
#pragma once

#include "base/error.h"

struct refusal {
    int status;       /* for HTTP */
    const char *rule; /* a constant; NULL if the system refused, not a rule */
    struct error error;
    int code;          /* an errno, for a file call */
    char remedy[2048]; /* the command that would allow it, quoted for a shell; or "" */
};

PRINTF_LIKE(3) struct refusal refusal_of(int status, const char *rule, const char *format, ...);
/* `return deny(refusal, 403, "rule", ...)`, as with `fail`. The arguments may point into the refusal. */
#define deny(refusal, ...) (*(refusal) = refusal_of(__VA_ARGS__), error_false())
/* Sets the remedy to `sharness-ai manifest allow` with these flags. One too long to hold is left out, never cut. */
void refusal_suggest(struct refusal *refusal, const char *flags);
/* The same for one flag, whose value it quotes. */
void refusal_suggest_flag(struct refusal *refusal, const char *flag, const char *value);
