#include "base/refusal.h"

#include "base/text.h"

#include <stdio.h>

struct refusal refusal_of(int status, const char *rule, const char *format, ...)
{
    struct refusal refusal = {status, rule};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal.error.text, sizeof refusal.error.text, format, arguments);
    va_end(arguments);
    return refusal;
}

void refusal_suggest(struct refusal *refusal, const char *flags)
{
    size_t size = sizeof refusal->remedy;
    if ((size_t)snprintf(refusal->remedy, size, "sharness-ai manifest allow %s", flags) >= size)
        *refusal->remedy = '\0';
}

void refusal_suggest_flag(struct refusal *refusal, const char *flag, const char *value)
{
    AUTO_FREE char *word = text_shell_word(value);
    AUTO_FREE char *flags = text_format("%s %s", flag, word);
    refusal_suggest(refusal, flags);
}
