/* What init needs to know of a process that waits in a reported call. See writes.h. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Copies from its memory. With no `size`, a text of less than PATH_MAX bytes. */
bool caller_read(pid_t caller, uint64_t address, size_t size, char copy[PATH_MAX]);
/* A path by which init reaches what the caller would. `folder` is the caller's descriptor, or AT_FDCWD. */
char *caller_path(pid_t caller, int folder, const char *path);
/* Gives init the caller's umask. */
void caller_take_mask(pid_t caller);
bool caller_has_free_descriptor(pid_t caller);
