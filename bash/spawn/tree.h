/* The descendants of the calling process, which must be a subreaper or pid 1, so that none can leave. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Sends SIGKILL to each, but not to the children in `spared` or beneath them. Returns how many were alive. */
size_t tree_kill(const pid_t *spared, size_t spared_count);
/* Kills and reaps them all. *wait_status is set if `watched` was among the children. */
void tree_end(pid_t watched, int *wait_status);
/* Whether their threads have come to number more than `limit` since the last call. */
bool tree_has_passed(uint64_t limit);
