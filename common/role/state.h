/*
 * The files in a role's --state folder. Each is locked while the role runs, so a second replica is refused.
 *
 *   uses-NAME, tokens      kms's and llm's: the line "sharness count 1 NUMBER"
 *   amendments-ROLE-HASH   llm's and net's, for the manifest with that hash: "sharness amendments 1", up to 16 MiB
 *
 * While a model call is open, the saved count includes a token for each byte of the request, and its output limit, or
 * 128,000 without one. What the provider adds by itself is saved once the reply reports it.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* In `prepare`. Makes the folder and the file if they are missing; a new file holds `first`. -1 on failure. */
int state_file_open(const char *folder, const char *name, const char *first, struct error *error);

/* A count's file is one line of a fixed length, so that one write within a sector replaces it whole. */
int count_open(const char *folder, const char *name, uint64_t *count, struct error *error);
/* Returns once it is on the disk. With a negative `fd` it does nothing. */
MUST_CHECK bool count_save(int fd, uint64_t count, struct error *error);
