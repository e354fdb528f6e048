/* The size and time limits that more than one component shares. */
#pragma once

#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define LIMIT_DOCUMENT_BYTES MIB /* a policy or a manifest */
#define LIMIT_DOCUMENT_DEPTH 32
#define LIMIT_PEM_BYTES MIB
#define LIMIT_SECRET_BYTES (64 * KIB)
#define LIMIT_BUFFER_BYTES (512 * MIB) /* a buffer that names no limit of its own */
#define LIMIT_MESSAGE_FDS 32           /* descriptors in one Unix-socket message */
#define LIMIT_VIEW_ENTRIES 8192        /* mounts and links in one sandbox */
#define LIMIT_ADDED_FOLDERS 8
#define LIMIT_WORKSPACES (1 + LIMIT_ADDED_FOLDERS)

#define LIMIT_HEADER_BYTES (64 * KIB) /* request line and all headers */
#define LIMIT_HEADER_COUNT 200
#define LIMIT_CONTROL_BYTES MIB /* a JSON body between components, unless its route says otherwise */
#define LIMIT_CONNECTIONS_PER_CALLER 1024
#define LIMIT_TURNED_AWAY 1024         /* further ones that are being told so; beyond those they are only closed */
#define LIMIT_HANDSHAKES 256           /* connections that have not yet shown a certificate */
#define LIMIT_QUEUED_BYTES (256 * KIB) /* unsent bytes at which a writer is asked to wait */
#define LIMIT_HANDSHAKE_SECONDS 10
#define LIMIT_HEADER_SECONDS 30     /* from a request's first byte to its last header */
#define LIMIT_IDLE_SECONDS 300      /* between requests, or in a stalled request body */
#define LIMIT_LINGER_SECONDS 10     /* to finish with a connection that has had its answer */
#define LIMIT_CALL_SECONDS 30       /* one component's call to another */
#define LIMIT_STALL_SECONDS 10      /* an audit log that takes nothing */
#define LIMIT_REFRESH_SECONDS 86400 /* a secret's refresh_s */
#define LIMIT_SILENCE_SECONDS 20    /* another role's host that acknowledges nothing */
#define LIMIT_SETTING_SECONDS 3600  /* --drain and --wait */
#define USUAL_DRAIN_SECONDS 25      /* open requests after SIGTERM */
#define USUAL_WAIT_SECONDS 20       /* for a callee that cannot be reached */
#define LEAVING_SECONDS 1           /* for a request that is on its way to an idle connection when a drain begins */

#define LIMIT_MODEL_REQUEST_BYTES (64 * MIB)
#define LIMIT_MODEL_REQUEST_DEPTH 256

#define LIMIT_AUDIT_TEXT_BYTES (8 * KIB)   /* one string in an audit line */
#define LIMIT_AUDIT_LINE_BYTES (256 * KIB) /* a whole line */
#define LIMIT_AUDIT_RECENT_LINES 256       /* kept for GET /v0/log */
#define LIMIT_AUDIT_REFUSAL_BURST 2000     /* refusals logged one by one; beyond it they are counted */
#define LIMIT_AUDIT_REFUSALS_PER_SECOND 20
#define LIMIT_PENDING_APPROVALS 32
#define LIMIT_APPROVAL_SECONDS 300
