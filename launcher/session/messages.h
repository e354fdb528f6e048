/* Where the launcher's messages go: to standard error, but to the panel while the app has the screen. */
#pragma once

#include "launcher/panel/inbox.h"

#include <event2/event.h>

struct messages;

/* From now on say() never waits. On a terminal, a warning about this machine is given once, and then remembered. */
struct messages *messages_new(struct event_base *loop, struct inbox *inbox);
/* While they are diverted they go to the inbox, and when that ends they are printed. */
void messages_divert(struct messages *messages, bool is_diverted);
bool messages_are_diverted(const struct messages *messages);
/* Waits a bounded time for standard error to take them. */
void messages_free(struct messages *messages);
