#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>

/* Formats into a copy first, so that the arguments may point into the error itself. */
__attribute__((format(printf, 3, 0))) static void compose(struct error *error, const char *cause, const char *format,
                                                          va_list arguments)
{
    int saved = errno;
    struct error composed;
    vsnprintf(composed.text, sizeof composed.text, format, arguments);
    size_t used = strlen(composed.text);
    if (cause)
        snprintf(composed.text + used, sizeof composed.text - used, ": %s", cause);
    *error = composed;
    errno = saved;
}

void error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
}

void error_set_errno(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, strerror(errno), format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const struct error cause = *error;
    compose(error, cause.text, format, arguments);
    va_end(arguments);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    say_as(program_invocation_short_name, message);
}

static struct {
    void (*write)(void *context, const char *text);
    void *context;
    pid_t owner;
} sink;

void say_through(void (*write)(void *context, const char *text), void *context)
{
    sink.write = write;
    sink.context = context;
    sink.owner = getpid();
}

void say_verbatim(const char *lines)
{
    if (sink.write && sink.owner == getpid())
        sink.write(sink.context, lines);
    else
        dprintf(STDERR_FILENO, "%s", lines);
}

void say_as(const char *program, const char *message)
{
    AUTO_FREE char *shown = text_printable(message, strlen(message));
    /* While a sandbox's terminal is relayed, the real one is raw. */
    struct termios modes;
    bool is_raw = tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST);
    AUTO_FREE char *line = text_format("%s: %s%s\n", program, shown, is_raw ? "\r" : "");
    say_verbatim(line);
}

int report(const struct error *error, int status)
{
    say("%s", error->text);
    return status;
}
