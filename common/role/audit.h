/*
 * A role's audit lines, which are counted as metrics too. Each decision is one JSON line on standard output:
 *   {"time", "role", "event", "verdict": "allow" | "refuse", ...details}
 * A refusal also has "rule" and "message", and "remedy" if a command would allow it. Safe to call from any thread.
 *
 * docs/audit.md has the main events and fields of the whole log. The others are:
 *   start          "gap" (see launcher/audit/tail.h), "wraps_commands"
 *   workspace      "path", "kind" (held, stayed, conflict, undo and others), "at_exit", and an added "folder"
 *   *_start        the facts lie in "begins", so that a script which picks lines by "command" or "model" meets each
 *                  call once; model_start may have the agent's "conversation"
 *   command        "preamble_hash", since a preamble can be forged; if it failed, "named": up to 12 paths, programs
 *                  and variables from its text and last output; for a hook that failed, "guard"
 *   request        "offer"
 *   answer         fs kept a "don't ask again"; under mount: bind it is on a workspace line
 *   amended        from a deployed role, also the "amendment"
 *   connection     one that was refused, or could not be made
 *   secret, identity, renewal_end, seal_to, destroy     kms's, with names and fingerprints
 *   unreadable     a role's line that is no JSON object, with its size alone
 * A line that lost members has "cut": true.
 */
#pragma once

#include "base/refusal.h"
#include "tls/mutual.h"

/* Appends `text` to `filtered` with its secrets replaced. */
typedef void audit_filter(void *context, const char *text, size_t length, struct buffer *filtered);

/*
 * Call it in the process that will write. A launcher may be suspended, so its roles wait for it without end. Any other
 * reader has LIMIT_STALL_SECONDS to take a line.
 */
void audit_start(enum role_id role, bool has_launcher);
/* Without a launcher, lines are signed with its present key (see signed_line.h). Until then none can be written. */
void audit_sign_with(const struct mutual *mutual);
/* Every string of every later line goes through the filter. */
void audit_use_filter(audit_filter *filter, void *context);

/* Each takes over `details`, an object or NULL. If the line cannot be written, the process ends. */
void audit_note(const char *event, json_t *details);
void audit_allow(const char *event, json_t *details);
/* Beyond LIMIT_AUDIT_REFUSAL_BURST, refusals are written at a bounded rate; the next line says how many were "skipped".
 */
void audit_refuse(const char *event, const struct refusal *refusal, json_t *details);
/* For relay_on_full. `route` is a text that says where the connection was going. */
void audit_refuse_connection(void *route, const struct refusal *refusal);
/* Writes the count of skipped refusals, if there are any, and without a launcher the run's last line. */
void audit_end(void);
/* The latest lines, as a new array. */
json_t *audit_recent(void);
