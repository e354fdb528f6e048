#include "tls/certificate.h"

#include "base/memory.h"

#include <openssl/err.h>
#include <sodium.h>

void tls_initialise(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}

bool tls_fail(struct error *error, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fail(error, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
}

/* Naming the key's type spares OpenSSL a search through all of its decoders. */
static EVP_PKEY *parse_key(const char *pem)
{
    AUTO(BIO) *input = must(BIO_new_mem_buf(pem, -1));
    unsigned char *der = NULL;
    long length = 0;
    if (!PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_EVP_PKEY, input, NULL, ""))
        return NULL;
    const unsigned char *at = der;
    EVP_PKEY *key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &at, length);
    OPENSSL_clear_free(der, (size_t)length);
    return key;
}

bool credential_parse(const char *certificate, const char *key, struct credential *parsed, struct error *error)
{
    AUTO(BIO) *input = must(BIO_new_mem_buf(certificate ? certificate : "", -1));
    AUTO_CREDENTIAL found = {PEM_read_bio_X509(input, NULL, NULL, ""), key ? parse_key(key) : NULL};
    if (!found.certificate)
        return tls_fail(error, "not a PEM certificate");
    if (key && (!found.key || !X509_check_private_key(found.certificate, found.key)))
        return tls_fail(error, "the key is not the certificate's own P-256 key in PEM");
    *parsed = (struct credential){TAKE(found.certificate), TAKE(found.key)};
    return true;
}

time_t certificate_time(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

void certificate_id(const X509 *certificate, char id[CERTIFICATE_ID_SIZE])
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!X509_digest(certificate, EVP_sha256(), digest, NULL))
        abort();
    sodium_bin2hex(id, CERTIFICATE_ID_SIZE, digest, CERTIFICATE_ID_SIZE / 2);
}

void credential_free(struct credential *credential)
{
    X509_free(TAKE(credential->certificate));
    EVP_PKEY_free(TAKE(credential->key));
}
