/* The limits of sharness.bash and its client. */
#pragma once

#include "base/bounds.h"

#define LIMIT_COMMANDS 512             /* running or waiting for approval */
#define LIMIT_HELD_OUTPUT (4 * MIB)    /* of each stream, for POST /v0/run */
#define LIMIT_ARRIVING (64 * MIB)      /* of all large invocations that are not yet whole */
#define LIMIT_APPROVAL_TEXT (16 * KIB) /* what a person is asked to read */
#define LIMIT_TIMEOUT_SECONDS (30 * 24 * 3600LL)
#define LIMIT_MCP_LINE_BYTES (4 * MIB)
#define LIMIT_MCP_OUTPUT (256 * KIB) /* of each stream */
#define LIMIT_MCP_CALLS 64

enum { EXIT_TIMED_OUT = 124 };
