/* Makes the files of session/stores.h: the system's roots with the interception CA, in each client's format. */
#pragma once

#include "session/info.h"
#include "tls/certificate.h"

struct stores {
    struct buffer bundle, java, nss;
    unsigned long subject_hash; /* of the interception CA */
};

/* `trust` is that CA's certificate, and `stores` is zeroed. */
MUST_CHECK bool stores_compose(const char *trust, struct stores *stores, struct error *error);
/* Once this process is in the session's mount namespace. Sets info->has_stores. */
MUST_CHECK bool stores_install(const struct stores *stores, struct session_info *info, const struct manifest *manifest,
                               struct error *error);
/* Before the session's folder is removed. */
void stores_detach(const struct session_info *info);
void stores_free(struct stores *stores);

/* store_formats.c. Each appends a whole file. A Java key store of every certificate in a PEM text: */
MUST_CHECK bool store_for_java(const char *pem, struct buffer *store, struct error *error);
/* NSS's cert9.db, in which one CA is trusted to identify servers. */
MUST_CHECK bool store_for_nss(X509 *authority, struct buffer *store, struct error *error);
