/*
 * The metrics of what a role calls. An upstream is a role's name, or OUTSIDE: never a host's, which the agent picks.
 *
 * A duration is of each attempt: until another role is connected, or until the outside's reply begins. What a rule
 * refuses is no error. The bridge sees a cut only in a command, or before a connection's first reply.
 */
#pragma once

#include <stdint.h>

#define OUTSIDE "outside"

enum outcome_kind {
    OUTCOME_GOOD,
    OUTCOME_UNREACHABLE,
    OUTCOME_CUT,
    OUTCOME_THROTTLED,
    OUTCOME_SERVER_ERROR,
};

/* Once for each attempt, which began at that clock_ms. */
void outcome_of_attempt(const char *upstream, int64_t start_ms, enum outcome_kind kind);
/* A good attempt has ended before its reply did. */
void outcome_cut(const char *upstream);
enum outcome_kind outcome_of_status(int status);
