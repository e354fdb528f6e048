/* Writes to a stream that may stall and that others share, so that it cannot be made non-blocking. */
#pragma once

#include "base/cleanup.h"

#include <stdbool.h>
#include <sys/types.h>

enum { PATIENCE_ENDLESS = -1, PATIENCE_BRIEF_MS = 1000 };

/* Writes what the stream takes within a few milliseconds. Returns how much, or -1 with errno. */
ssize_t output_try(int fd, const void *data, size_t length);
/*
 * Writes everything. It fails with ETIMEDOUT once nothing has been taken for `patience_ms`, or for PATIENCE_BRIEF_MS
 * while a signal to end is waiting.
 */
bool output_write(int fd, const void *data, size_t length, int patience_ms);
