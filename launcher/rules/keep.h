/* "Always": a change that goes into the manifest's file too, which stays trusted. */
#pragma once

#include "json/document.h"

struct session;

/* Only a file that is trusted as it stands. Else one keypress would also accept whatever else has changed in it. */
MUST_CHECK bool keep_is_possible(const struct session *session, struct error *error);
MUST_CHECK bool keep_rules(const struct session *session, const json_t *rules, unsigned mode, struct error *error);
