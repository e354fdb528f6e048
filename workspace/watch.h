/* Follows a workspace while a session runs: covers again what the host replaces, and reports what a mount cannot stop.
 */
#pragma once

#include "workspace/covers.h"
#include "workspace/workspace.h"

struct watch;

/* Call it before survey_start, so that no change falls between the first look and the watch. All is borrowed. */
struct watch *watch_new(struct survey *survey, const struct covers *covers, const struct workspace_options *options);
/* After survey_start: places the first covers. */
MUST_CHECK bool watch_begin(struct watch *watch, struct error *error);
void watch_run(struct watch *watch, struct event_base *loop, workspace_report *on_finding, void *context);
/* Looks at everything once more, reports, and frees. Accepts NULL. */
void watch_end(struct watch *watch);
