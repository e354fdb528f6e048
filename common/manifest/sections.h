/* The shapes of the manifest's sections. Each is defined in its own section_*.c. */
#pragma once

#include "policy/policy.h"

extern const struct shape shape_app, shape_kms, shape_llm, shape_net, shape_fs, shape_bash, shape_filter;

/* {"set": {NAME: value}, "pass": [NAME]}, for the app and for profiles. */
extern const struct shape shape_environment;
/* Narrow openings for the app or a profile; see confine/guest.h. */
extern const struct shape shape_grants;

/* The keys that every daemon's section has. */
/* clang-format off */
#define DAEMON_FIELDS {"policy", &shape_layers, true}, {"code", &shape_hash}, {"notes", &shape_free_text}
/* clang-format on */
