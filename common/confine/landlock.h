/* Landlock: the second wall for files, ports, signals and sockets. */
#pragma once

#include "confine/sandbox.h"

enum { LANDLOCK_ABI_REFER = 2, LANDLOCK_ABI_TCP = 4, LANDLOCK_ABI_SCOPES = 6, LANDLOCK_ABI_UNIX = 9 };

/* The kernel's ABI version; 0 without Landlock. */
int landlock_abi(void);
/* Restricts the calling thread to the built view, with all that this kernel can enforce. */
MUST_CHECK bool landlock_apply(const struct sandbox *sandbox, struct error *error);

/* Forbids all that it can but reading. It does nothing without Landlock, so it is only ever a second wall. */
MUST_CHECK bool landlock_forbid_changes(struct error *error);
