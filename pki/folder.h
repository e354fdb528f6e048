/* The identity folder of a deployment, as `pki init` writes and renews it. */
#pragma once

#include "pki/renewal.h"

/*
 * Writes a new CA and role certificates, and tells the person what to do next. filter.key and the interception CA are
 * kept if they are there. Whatever is replaced is first copied to a new subfolder.
 */
MUST_CHECK bool pki_write_folder(const struct manifest *manifest, const char *folder, struct pki_terms terms,
                                 struct error *error);
