/* Issues P-256 certificates: the session's, and net's for interception. */
#pragma once

#include "manifest/manifest.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

DEFINE_AUTO(X509, X509_free)
DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(SSL, SSL_free)
DEFINE_AUTO(SSL_CTX, SSL_CTX_free)

enum { CERTIFICATE_ID_SIZE = 17 };

/* A certificate with its private key. */
struct credential {
    X509 *certificate;
    EVP_PKEY *key;
};

struct certificate_request {
    const char *common_name;      /* at most 64 bytes */
    const char *unit;             /* optional: the subject's OU */
    const char *alternative_name; /* "URI:…" or "DNS:…", with no comma; NULL makes a CA */
    long seconds;                 /* from now; a negative number gives an expired certificate */
    EVP_PKEY *key;                /* optional: use this key instead of a new one */
    bool signs_links;             /* a CA that may vouch for another: see overlap.h */
    bool is_for_export;           /* quicker, but TLS cannot use the result until it has been exported and parsed */
};

/* Call first in every program that uses OpenSSL: the system's configuration must not change the protocol. */
void tls_initialise(void);
/* Fills `error` with `what` and OpenSSL's reason. Returns false. */
bool tls_fail(struct error *error, const char *what);

/* With a NULL issuer the certificate signs itself. */
MUST_CHECK bool credential_issue(const struct credential *issuer, const struct certificate_request *request,
                                 struct credential *issued, struct error *error);
/* spiffe://<session>/<role>, with the manifest's hash as its OU. */
MUST_CHECK bool credential_issue_role(const struct credential *issuer, const char *session, enum role_id role,
                                      const char *manifest_hash, long seconds, struct credential *issued,
                                      struct error *error);
/* The same, straight into <role>.pem and <role>.key of `files`. */
MUST_CHECK bool credential_export_role(const struct credential *issuer, const char *session, enum role_id role,
                                       const char *manifest_hash, long seconds, json_t *files, struct error *error);
/* From PEM. With a NULL `key`, only the certificate is read. */
MUST_CHECK bool credential_parse(const char *certificate, const char *key, struct credential *parsed,
                                 struct error *error);
/* Adds "<name>.pem", and with `with_key` "<name>.key", to a set of identity files. */
void credential_export(const struct credential *credential, const char *name, bool with_key, json_t *files);
/* The first 16 hex digits of its SHA-256 fingerprint. */
void certificate_id(const X509 *certificate, char id[CERTIFICATE_ID_SIZE]);
void credential_free(struct credential *credential);
/* 0 if it is malformed. */
time_t certificate_time(const ASN1_TIME *time);

#define AUTO_CREDENTIAL CLEANUP(credential_free) struct credential
