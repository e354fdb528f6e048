/* The identity folder of a deployment, as `pki init` writes and renews it. */
#pragma once

#include "tls/identity.h"

/*
 * Writes a new CA and role certificates. filter.key and the interception CA are kept if they are there. Whatever is
 * replaced is first copied to a new subfolder, whose path goes to *backup (else NULL) for the caller to free.
 */
MUST_CHECK bool pki_write_folder(const struct manifest *manifest, const char *folder, long seconds, char **backup,
                                 struct error *error);
