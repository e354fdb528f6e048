/* The role certificates that renewals have replaced, which `audit verify` needs for older lines. They are public. */
#pragma once

#include "tls/identity.h"

/* Where an identity folder keeps the one with this certificate_id. The caller frees it. */
char *retired_path(const char *folder, const char *id);
/* Keeps the role certificates among `files`. One that is damaged is passed over. */
MUST_CHECK bool retired_keep(const char *folder, const json_t *files, struct error *error);
