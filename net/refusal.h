/*
 * The audit line of a request, and the answer to one that is refused.
 *
 * Clients hide the body of a refused CONNECT, so net opens a tunnel to any name, dials nothing, and refuses the request
 * inside it. A client that begins with TLS must so trust the interception CA to show the answer. That is the protocol's
 * JSON error; git gets plain text, npm an npm-notice header and gRPC PERMISSION_DENIED, since that is what they show.
 *
 * The line is written when the reply starts. A refusal that comes after that cuts the reply, and is a second line.
 */
#pragma once

#include "manifest/hosts.h"
#include "role/role.h"

/* The query of a request, with its caller and profile; the URL is left empty. */
struct host_query request_query(const struct request *request, const char *method);
/* {host, port, method, path, caller, profile}. The query string is never logged. */
json_t *request_details(struct role *role, const struct host_query *query);
/* The same for a URL or authority that did not parse. Only its host is logged: a password may come before it. */
json_t *request_details_unparsed(struct role *role, struct host_query query, const char *text);
/* The refusal as it is told: it names the request and the remedy, and holds no secret. Adds "status" to `details`. */
struct refusal refusal_describe(struct role *role, const struct refusal *refusal, json_t *details);
/* Writes the audit line, and returns the refusal as it is told. Takes over `details`. */
struct refusal refusal_log(struct role *role, struct refusal refusal, json_t *details);
/* Logs and answers a request whose URL or authority did not parse. */
void refusal_send_url(struct role *role, struct request *request, const char *method, const char *text,
                      const char *problem);
/* An error in the form that the client who sent `asked` shows to its user. Returns the status to give it. */
int refusal_format(const struct headers *asked, int status, const char *rule, const char *message,
                   struct headers *headers, struct buffer *body);
/* Answers with that. */
void refusal_reply(struct request *request, int status, const char *rule, const char *message);
