/* The reader that surveys a workspace and follows its changes. It can change nothing, and only gives orders. */
#pragma once

#include "survey/survey.h"

/*
 * Starts it as a child. Returns its pid, or -1. *orders is the socket that its orders arrive on. Once that is shut
 * down for writing, it takes its last look and ends.
 */
pid_t watcher_start(const struct survey_options *options, bool is_staged, int *orders, struct error *error);
