/* The plain-HTTP listener of --health: GET /livez, /readyz and /metrics. It shows counts and changes nothing. */
#pragma once

#include "role/role.h"

/* Takes over the listener. It runs on the role's own loop, so a role that is stuck does not answer. */
struct server *health_serve(struct role *role, int listener);
/* Answers with every counter and gauge, in Prometheus's text format. */
void health_reply_metrics(struct role *role, struct request *request);
