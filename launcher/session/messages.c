#include "launcher/session/messages.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/caps.h"
#include "io/outlet.h"

#include <fcntl.h>
#include <string.h>

#define LONGEST_RECORD (64 * KIB)

struct messages {
    struct outlet *outlet;
    struct inbox *inbox;
    bool is_diverted;
    struct buffer kept;
};

/* The config folder's `warned` has a line for each warning that was given. */
static bool was_given(const char *warning)
{
    AUTO_FREE char *config = path_of_config();
    AUTO_FREE char *path = path_join(config, "warned");
    AUTO_FREE char *line = text_format("%.*s\n", (int)strcspn(warning, "\r\n"), warning);
    AUTO_BUFFER given = {0};
    struct error ignored;
    if (file_read(path, LONGEST_RECORD, &given, &ignored) && strstr(buffer_text(&given), line))
        return true;
    AUTO_CLOSE int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0 && given.length + strlen(line) < LONGEST_RECORD)
        (void)!fd_write_all(file, line, strlen(line));
    return false;
}

static void on_message(void *context, const char *text)
{
    struct messages *messages = context;
    const char *after_name = strstr(text, ": ");
    bool is_about_machine = after_name && text_starts(after_name + 2, ABOUT_THIS_MACHINE);
    AUTO_FREE char *line = text_slice(text, strcspn(text, "\r\n"));
    if (is_about_machine || messages->is_diverted)
        inbox_add(messages->inbox, SHELF_MESSAGES, line, NULL);
    if (is_about_machine && isatty(STDERR_FILENO) && was_given(after_name + 2))
        return;
    if (messages->is_diverted)
        buffer_printf(&messages->kept, "%s\n", line);
    else
        outlet_say(messages->outlet, text);
}

struct messages *messages_new(struct event_base *loop, struct inbox *inbox)
{
    struct messages *messages = allocate(sizeof *messages);
    *messages = (struct messages){outlet_new(&(struct outlet_options){loop, STDERR_FILENO}), inbox,
                                  .kept.limit = LONGEST_RECORD};
    say_through(on_message, messages);
    return messages;
}

void messages_divert(struct messages *messages, bool is_diverted)
{
    messages->is_diverted = is_diverted;
    outlet_say(messages->outlet, buffer_text(&messages->kept));
    if (messages->kept.overflowed)
        say("there were more messages than could be kept");
    buffer_free(&messages->kept);
    messages->kept = (struct buffer){.limit = LONGEST_RECORD};
}

bool messages_are_diverted(const struct messages *messages)
{
    return messages->is_diverted;
}

void messages_free(struct messages *messages)
{
    say_through(NULL, NULL);
    outlet_flush(messages->outlet, LIMIT_STALL_SECONDS * 1000);
    outlet_free(messages->outlet);
    buffer_free(&messages->kept);
    free(messages);
}
