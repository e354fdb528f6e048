/*
 * Judges the log of deployed roles: any number of runs (see role/signed_line.h), whose lines may be mixed.
 *
 * It takes up to 100,000 runs and 10,000 certificates. A run that lacks its end or its first lines is cut short. It is
 * damaged if a line was edited, removed, repeated, moved within it or forged, if a role signed as another, or if a line
 * is older than its certificate.
 */
#pragma once

#include "cli/audit/signers.h"
#include "launcher/audit/verify.h"

/* The member that a visited line gets if its role did not sign it. */
#define LINE_UNVERIFIED "unverified"

struct runs_verdict {
    /* Of {role, run, session, from, to, first, last, ended}: times, line numbers, and whether it has its end. */
    json_t *runs;
    size_t other_lines;
};

/* `visit` is optional. The caller releases more->runs. False, with errno, only if the input cannot be read. */
MUST_CHECK bool runs_verify(FILE *input, struct signers *signers, log_visitor *visit, void *context,
                            struct log_verdict *verdict, struct runs_verdict *more);
