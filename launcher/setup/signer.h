/* The launcher's side of `sharness.bridge --sign`, which lets commands sign git's commits and do nothing else. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#define GUEST_SIGNER "/.sharness/ssh-agent"

/* A connection to the person's ssh-agent, if it answers within two seconds and has one of the keys; else -1. */
int signer_connect(const struct list *keys);
/* Returns its lifeline, on which it sends a byte for each signature; or -1. It listens at `path`. */
int signer_start(int agent, const char *path, const struct list *keys, bool best_effort, struct error *error);
