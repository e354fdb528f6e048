/* The sandboxes' homes in a state folder, which outlive a session and can fill its disk. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <stdint.h>

/* Their names, sorted. */
void homes_list(const char *state, struct list *names);
/* What one takes on disk, or -1 if that cannot be measured. */
int64_t homes_kib(const char *state, const char *name);
/* Refused while a session is running there. The next session makes an empty one. */
MUST_CHECK bool homes_remove(const char *state, const char *name, struct error *error);
/* After a failure: if the disk of the state folder (optional) is full, says what to remove and how. */
void homes_say_if_full(const char *state);
