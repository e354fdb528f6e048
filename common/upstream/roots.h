/*
 * The roots that outbound TLS trusts: the system's, SSL_CERT_FILE, SSL_CERT_DIR and the manifest's `ca_file`.
 *
 * The system's may be links to any folder, or ca-certificates.crt alone. A ca_file with no certificate stops the start.
 */
#pragma once

#include "confine/view.h"
#include "tls/certificate.h"

#define SYSTEM_ROOTS "/etc/ssl/certs"
#define SYSTEM_BUNDLE SYSTEM_ROOTS "/ca-certificates.crt"
#define ROOTS_HASHED_NAME "????????.[0-9]*" /* the entries of a folder that OpenSSL reads */

struct roots {
    X509_STORE *store;
    char *bundle;        /* SSL_CERT_FILE, until it is loaded */
    char *system_bundle; /* the same */
};

/* Reads `ca_file` (optional), and shows the other roots in the view: they are read when a connection needs them. */
MUST_CHECK bool roots_prepare(struct roots *roots, const char *ca_file, struct view *view, struct error *error);
/* Makes the roots the only ones that `context` trusts. */
MUST_CHECK bool roots_apply(struct roots *roots, SSL_CTX *context);
void roots_free(struct roots *roots);
