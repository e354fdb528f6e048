/*
 * The launcher's own socket, sessions/ID/launcher/socket, for the person's commands in another terminal. Only the
 * launcher's identity may call it.
 *   GET  /v0/hello       {"role", "manifest", "amendment", "manifest_path", "ports"}
 *   GET  /v0/approvals   the ports that are offered; POST refuses one, as at a role
 *   POST /v0/amendments  {"add" or "remove": a rule set, "keep": true for the manifest's file too}
 */
#pragma once

#include "base/error.h"

struct session;
struct control_socket;

/* NULL on failure. */
struct control_socket *control_socket_open(struct session *session, struct error *error);
/* Accepts NULL. */
void control_socket_close(struct control_socket *socket);
