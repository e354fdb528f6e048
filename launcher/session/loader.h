/* Finds the files that a program needs in order to start, without running any of them. */
#pragma once

#include "confine/view.h"

/*
 * Grants the program, its interpreter or loader, and its libraries, each as a single file. Paths in `replaced` are
 * left alone. The folder of an interpreter that `env` must find is added to `search_folders`.
 */
MUST_CHECK bool loader_grant(struct view *view, const char *program, const struct list *replaced,
                             struct list *search_folders, struct error *error);
