/* Issues certificates, for a CA. */
#include "tls/certificate.h"

#include "base/memory.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

enum { CLOCK_SKEW_SECONDS = 3600 };

static bool add_name(X509 *certificate, const char *field, const char *value)
{
    return !value || X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                                (const unsigned char *)value, -1, -1, 0);
}

static bool add_extension(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct certificate_request *request)
{
    if (!add_extension(certificate, issuer, NID_subject_key_identifier, "hash"))
        return false;
    if (issuer != certificate && !add_extension(certificate, issuer, NID_authority_key_identifier, "keyid"))
        return false;
    if (!request->alternative_name)
        return add_extension(certificate, issuer, NID_basic_constraints,
                             request->signs_links ? "critical,CA:TRUE,pathlen:1" : "critical,CA:TRUE,pathlen:0") &&
               add_extension(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
    return add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           add_extension(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth") &&
           add_extension(certificate, issuer, NID_subject_alt_name, request->alternative_name);
}

/* X509_set_pubkey encodes the key and decodes it again, which in OpenSSL 3.0 takes longer than all else here. */
static bool set_key_bytes(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t length = EVP_PKEY_get1_encoded_public_key(key, &point);
    return length && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
                                            V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length);
}

bool credential_issue(const struct credential *issuer, const struct certificate_request *request,
                      struct credential *issued, struct error *error)
{
    AUTO(EVP_PKEY) *key = request->key && EVP_PKEY_up_ref(request->key) ? request->key : EVP_EC_gen("P-256");
    AUTO(X509) *certificate = must(X509_new());
    X509 *signer = issuer ? issuer->certificate : certificate;
    uint64_t serial;
    randombytes_buf(&serial, sizeof serial);
    if (__builtin_add_overflow(time(NULL), request->seconds, &(time_t){0}))
        return fail(error, "the certificate would expire after the last date that this machine can count");
    if (!key || !X509_set_version(certificate, X509_VERSION_3) ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) ||
        !X509_gmtime_adj(X509_getm_notBefore(certificate),
                         (request->seconds < 0 ? request->seconds : 0) - CLOCK_SKEW_SECONDS) ||
        !X509_gmtime_adj(X509_getm_notAfter(certificate), request->seconds) ||
        !add_name(certificate, "OU", request->unit) || !add_name(certificate, "CN", request->common_name) ||
        !X509_set_issuer_name(certificate, X509_get_subject_name(signer)) ||
        !(request->is_for_export ? set_key_bytes(certificate, key) : X509_set_pubkey(certificate, key)) ||
        !add_extensions(certificate, signer, request) ||
        !X509_sign(certificate, issuer ? issuer->key : key, EVP_sha256()))
        return tls_fail(error, "cannot issue a certificate");
    *issued = (struct credential){TAKE(certificate), TAKE(key)};
    return true;
}

static bool issue_role(const struct credential *issuer, const char *session, enum role_id role,
                       const char *manifest_hash, struct certificate_request request, struct credential *issued,
                       struct error *error)
{
    AUTO_FREE char *name = text_format("URI:spiffe://%s/%s", session, role_name(role));
    request.common_name = role_name(role);
    request.unit = manifest_hash + strlen("sha256:");
    request.alternative_name = name;
    return credential_issue(issuer, &request, issued, error);
}

bool credential_issue_role(const struct credential *issuer, const char *session, enum role_id role,
                           const char *manifest_hash, long seconds, struct credential *issued, struct error *error)
{
    return issue_role(issuer, session, role, manifest_hash, (struct certificate_request){.seconds = seconds}, issued,
                      error);
}

bool credential_export_role(const struct credential *issuer, const char *session, enum role_id role,
                            const char *manifest_hash, long seconds, json_t *files, struct error *error)
{
    AUTO_CREDENTIAL issued = {0};
    const struct certificate_request request = {.seconds = seconds, .is_for_export = true};
    if (!issue_role(issuer, session, role, manifest_hash, request, &issued, error))
        return false;
    credential_export(&issued, role_name(role), true, files);
    return true;
}

static void export_pem(BIO *pem, const char *name, const char *suffix, json_t *files)
{
    char *text;
    long length = BIO_get_mem_data(pem, &text);
    AUTO_FREE char *file = text_format("%s.%s", name, suffix);
    json_object_set_new(files, file, json_stringn(text, (size_t)length));
}

void credential_export(const struct credential *credential, const char *name, bool with_key, json_t *files)
{
    AUTO(BIO) *certificate = must(BIO_new(BIO_s_mem()));
    AUTO(BIO) *key = must(BIO_new(BIO_s_secmem()));
    if (PEM_write_bio_X509(certificate, credential->certificate))
        export_pem(certificate, name, "pem", files);
    if (with_key && PEM_write_bio_PrivateKey(key, credential->key, NULL, NULL, 0, NULL, NULL))
        export_pem(key, name, "key", files);
}
