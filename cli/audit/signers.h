/* The certificates of an identity folder, present and retired, and whether one of them signed a deployed role's line.
 */
#pragma once

#include "cli/audit/collected.h"

struct signers;

/* It reads no private key. NULL if the folder holds no role's certificate, or a damaged one. */
struct signers *signers_open(const char *folder, struct error *error);
/* Accepts NULL. */
void signers_free(struct signers *signers);

/*
 * True if the role that the line names signed it, with a certificate that existed at its time. `is_first` says that the
 * role has just taken that certificate, which it does not do once it has expired. The error continues "line N ".
 */
MUST_CHECK bool signers_check(struct signers *signers, const struct collected_line *line, bool is_first,
                              struct error *error);
