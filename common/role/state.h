/* The files in a role's --state folder. Each is locked while the role runs, so a second replica is refused. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* In `prepare`. Makes the folder and the file if they are missing; a new file holds `first`. -1 on failure. */
int state_file_open(const char *folder, const char *name, const char *first, struct error *error);

/* A count's file is one line of a fixed length, so that one write within a sector replaces it whole. */
int count_open(const char *folder, const char *name, uint64_t *count, struct error *error);
/* Returns once it is on the disk. With a negative `fd` it does nothing. */
MUST_CHECK bool count_save(int fd, uint64_t count, struct error *error);
