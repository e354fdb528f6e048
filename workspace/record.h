/* A list of strings on disk, format 1: "1" and then each string, all ended by NUL. */
#pragma once

#include "base/error.h"
#include "files/beneath.h"

MUST_CHECK bool record_load(const char *path, struct list *texts, struct error *error);
MUST_CHECK bool record_save(const char *path, const struct list *texts, struct error *error);
/* For a stage's baseline: a text that changes whenever the file does. For git's index, only when what it lists does. */
char *record_stamp(const struct place *place);
