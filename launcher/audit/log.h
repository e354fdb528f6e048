/*
 * A session's audit log, as the launcher writes it: chained by hash, signed, and summed up at exit.
 *
 * The file has mode 0600, and is flushed to disk at exit. One with other content than audit lines is left alone and
 * refused. If a pipe's reader falls 1 MiB behind, the roles wait for it. While the launcher is suspended, up to 64 KiB
 * of each role's lines wait unread.
 */
#pragma once

#include "session/info.h"

#include <event2/event.h>

struct audit_log;

struct audit_log_options {
    const char *path; /* optional: --audit; else a new file in the state folder's audit/ */
    const struct session_info *session;
    const char *id;
    const struct manifest *manifest;
    /* No write waits. This is called from the loop when waiting lines have left, or have waited too long. */
    struct event_base *loop;
    void (*on_change)(void *context);
    void (*on_line)(void *context, enum role_id source, const json_t *line); /* optional: each, as it is added */
    void *context;
};

/* Creates the log and writes its first line. NULL on failure. */
struct audit_log *audit_log_open(const struct audit_log_options *options, struct error *error);
const char *audit_log_path(const struct audit_log *log);
/* What a remedy must name; NULL if the manifest is found without. */
const char *audit_log_manifest_path(const struct audit_log *log);
/* Adds one line, without its newline, that `source` wrote. A role can speak only under its own name. */
MUST_CHECK bool audit_log_add(struct audit_log *log, enum role_id source, const char *line, size_t length,
                              struct error *error);
/* Adds an event of the launcher's own. Takes over `details` (optional). */
MUST_CHECK bool audit_log_event(struct audit_log *log, const char *event, json_t *details, struct error *error);
/* Writes out and signs what was added. The launcher calls it after each batch of lines. */
MUST_CHECK bool audit_log_flush(struct audit_log *log, struct error *error);
/* Whether LIMIT_UNREAD_BYTES are waiting for the log's reader. */
bool audit_log_is_behind(const struct audit_log *log);
/* Whether all that was flushed has left. */
bool audit_log_is_written(const struct audit_log *log);
/* Writes the last line, prints the exit summary on standard error if asked, and frees the log. `resume` (optional)
 * is the command that resumes a conversation, up to its id. */
MUST_CHECK bool audit_log_close(struct audit_log *log, int exit_code, bool print_summary, const char *resume,
                                struct error *error);
