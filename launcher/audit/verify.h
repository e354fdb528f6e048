/* Reads an audit log of any length in bounded memory, and judges its chain and signatures. */
#pragma once

#include "launcher/audit/chain.h"

#include <stdarg.h>
#include <stdio.h>

struct log_verdict {
    enum log_state { LOG_DAMAGED, LOG_CUT_SHORT, LOG_FINISHED } state;
    size_t lines, sessions;
    size_t fault_line;     /* where the damage shows first; 0 without any */
    size_t unsigned_lines; /* those after a cut session's last signature, which anyone could have written */
    char message[512];
};

/* Gets each line that is a JSON object, past any damage too. */
typedef void log_visitor(const json_t *line, void *context);

/* `key` and `visit` are optional; without a key no log verifies. False only if the file cannot be read. */
MUST_CHECK bool log_verify(const char *path, const struct audit_public_key *key, log_visitor *visit, void *context,
                           struct log_verdict *verdict, struct error *error);
/* The same for an open stream. Sets errno. */
MUST_CHECK bool log_verify_stream(FILE *input, const struct audit_public_key *key, log_visitor *visit, void *context,
                                  struct log_verdict *verdict);
/* "damaged", "cut-short" or "finished". */
const char *log_state_name(enum log_state state);
/* The message goes on from "line N". */
void log_note_fault(struct log_verdict *verdict, size_t line, const char *format, va_list arguments);
