/* Notices a guest's server when it starts to listen, and offers its port for publishing. */
#pragma once

#define LIMIT_PORT_QUESTIONS 4 /* at one time */

struct session;
struct listening;

struct listening *listening_new(struct session *session);
/* Accepts NULL. */
void listening_free(struct listening *listening);
