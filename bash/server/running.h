/* The server's side of one running command: the socket to its supervisor, and its streams through the filter. */
#pragma once

#include "bash/server/service.h"
#include "bash/spawn/spawn.h"

struct running;

/* Called from the event loop. All but `output` are optional. */
struct running_events {
    /* Filtered. `stream` is 1 or 2. False asks for no more until running_resume. */
    bool (*output)(void *context, int stream, const char *data, size_t length);
    /* The command has read this much more of what running_input gave it. */
    void (*consumed)(void *context, size_t length);
    void (*stopped)(void *context);
};

/* After all output. It may close the running. */
typedef void running_ended(void *owner, const struct report *report);

struct running_options {
    struct role *role;
    struct profile *profile;
    const struct running_events *events;
    void *context;
    running_ended *ended;
    void *owner;
};

/* Input and orders are held until running_start. */
struct running *running_new(const struct running_options *options);
MUST_CHECK bool running_start(struct running *running, const struct invocation *invocation, bool names_git,
                              struct error *error);
/* Before `ended`, this kills all that the command started. Accepts NULL. */
void running_close(struct running *running);

/* False if earlier input has not been consumed yet. */
MUST_CHECK bool running_input(struct running *running, const void *data, size_t length);
void running_end_input(struct running *running);
void running_order(struct running *running, struct order order);
/* The command's next write there fails, as it does on a pipe that nobody reads. */
void running_close_output(struct running *running, int stream);
void running_resume(struct running *running);

/* How many secrets were replaced. */
size_t running_filtered(const struct running *running);
/* Whether the last output holds the text, in either case. */
bool running_last_said(const struct running *running, const char *text);
/* The end of what it wrote to standard output or error, filtered. */
const char *running_tail(const struct running *running, int stream);
