/* A process that follows another's work would otherwise be woken for each step of it, which costs more than the step.
 */
#pragma once

#include <stdint.h>

/* Zeroed at first. */
struct pace {
    int64_t last_ms;
    unsigned streak;
};

/* Call it after each turn of work. During a long burst it rests for a millisecond, so that the next turn has more. */
void pace_rest(struct pace *pace);
