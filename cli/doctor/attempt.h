/* The actions that `hello` tries, once under a policy and once without. */
#pragma once

/* Exit statuses. Any other means that the action was never tried, which proves nothing. */
enum { ATTEMPT_SUCCEEDED = 0, ATTEMPT_REFUSED = 3 };

/* `action` is read, write (each with a path), connect (a port on loopback) or allocate (MiB). */
int attempt_run(const char *action, const char *target);
