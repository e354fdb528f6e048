/* The granted and published ports of a session. Each has a carrier of its own, so that it can be taken back. */
#pragma once

#include "io/loop.h"
#include "launcher/rules/guests.h"

#define LIMIT_CARRIED_PORTS 256

/* A zeroed one carries none. */
struct ports {
    struct passage *first;
};

/* Opens a listener for each port that these rules add. Nothing is carried yet. After a failure, call ports_abandon. */
MUST_CHECK bool ports_prepare(struct ports *ports, const struct guests *guests, const struct manifest *rules,
                              struct error *error);
void ports_abandon(struct ports *ports);
/* Carries those, and closes each port that the rules lack. `news` gets a sentence for one that was taken. */
MUST_CHECK bool ports_commit(struct ports *ports, const struct guests *guests, const struct manifest *rules,
                             struct event_base *loop, bool best_effort, struct list *news, struct error *error);
/* Appends where each published port is, as a sentence. */
void ports_describe(const struct ports *ports, struct list *lines);
void ports_close(struct ports *ports);
