/* What the commands of the sealed format share. */
#pragma once

#include "sealed/letter.h"
#include "sealed/pasted.h"

/* For a command that holds a private key or a secret: no core dump, no tracing, and freed JSON is overwritten. */
void sealing_initialise(void);
/* From a k1 line, or the name of a file that holds one. */
MUST_CHECK bool sealing_keyset(const char *argument, struct keyset *keyset, struct error *error);
/* From --expires: 90s, 30m, 12h, 7d or never, which gives 0. NULL gives the usual time. */
MUST_CHECK bool sealing_lifetime(const char *text, long *seconds, struct error *error);
/* Reads the one operand, or standard input for "-" or none. Returns 0, or the exit status after saying why. */
int sealing_read(const struct list *operands, struct envelope *envelope);
/* Prints the code, the link or the QR object. Returns the exit status. */
int sealing_print(const struct envelope *envelope, bool as_link, bool as_qr);
