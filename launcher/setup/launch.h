/* The person's set-up over the course of one session. */
#pragma once

#include "json/document.h"

struct session;
struct setup;

/* Before the workspace is mounted: sets info.setup and `setup`, and says and logs what is left out. */
MUST_CHECK bool setup_prepare(struct session *session, struct error *error);
/* Each line of the audit log, as it is added. */
void setup_note_line(struct session *session, const json_t *line);
/* Once the sandboxes have ended: logs what failed commands lacked, and frees `setup`. */
void setup_finish(struct session *session);
