/* The server's side of one running command: the socket to its supervisor, and its streams through the filter. */
#pragma once

#include "service.h"
#include "spawn/spawn.h"

struct link;

/* Called from the event loop. All but `output` are optional. */
struct link_events {
    /* Filtered. `stream` is 1 or 2. False asks for no more until link_resume. */
    bool (*output)(void *context, int stream, const char *data, size_t length);
    /* The command has read this much more of what link_input gave it. */
    void (*consumed)(void *context, size_t length);
    void (*stopped)(void *context);
};

/* After all output. It may close the link. */
typedef void link_ended(void *owner, const struct report *report);

struct link_options {
    struct role *role;
    struct profile *profile;
    const struct link_events *events;
    void *context;
    link_ended *ended;
    void *owner;
};

/* Input and orders are held until link_start. */
struct link *link_new(const struct link_options *options);
MUST_CHECK bool link_start(struct link *link, const struct invocation *invocation, struct error *error);
/* Before `ended`, this kills all that the command started. Accepts NULL. */
void link_close(struct link *link);

/* False if earlier input has not been consumed yet. */
MUST_CHECK bool link_input(struct link *link, const void *data, size_t length);
void link_end_input(struct link *link);
void link_order(struct link *link, struct order order);
/* The command's next write there fails, as it does on a pipe that nobody reads. */
void link_close_output(struct link *link, int stream);
void link_resume(struct link *link);

/* How many secrets were replaced. */
size_t link_filtered(const struct link *link);
/* Whether the last output holds the text, in either case. */
bool link_last_said(const struct link *link, const char *text);
