/* Identities as files. */
#include "base/memory.h"
#include "base/text.h"
#include "sealed/base64.h"
#include "sealed/keyset.h"
#include "sealed/pasted.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

struct secret *keyset_export(const struct keyset *keyset, struct error *error)
{
    AUTO(BIO) *output = must(BIO_new(BIO_s_secmem()));
    if (BIO_printf(output, KEYSET_HEADING "\n%s\n", keyset->line) < 0 ||
        !PEM_write_bio_PrivateKey(output, keyset->encryption, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_PrivateKey(output, keyset->signing, NULL, NULL, 0, NULL, NULL))
        return tls_fail(error, "cannot write the keys"), NULL;
    char *text;
    long length = BIO_get_mem_data(output, &text);
    return secret_copy(text, (size_t)length);
}

/* Puts the next private key in the place of its public half. */
static bool read_private_key(BIO *input, EVP_PKEY **key)
{
    unsigned char *der = NULL;
    long length = 0;
    if (!PEM_bytes_read_bio_secmem(&der, &length, NULL, PEM_STRING_EVP_PKEY, input, NULL, ""))
        return false;
    AUTO(EVP_PKEY) *private = d2i_PrivateKey(EVP_PKEY_get_base_id(*key), NULL, &(const unsigned char *){der}, length);
    OPENSSL_secure_clear_free(der, (size_t)length);
    if (!private || EVP_PKEY_eq(private, *key) != 1)
        return false;
    EVP_PKEY_free(*key);
    *key = TAKE(private);
    return true;
}

static char *read_line(BIO *input, char *line, int size)
{
    if (BIO_gets(input, line, size) <= 0)
        line[0] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    return text_starts(line, BYTE_ORDER_MARK) ? line + strlen(BYTE_ORDER_MARK) : line;
}

bool keyset_import(const void *text, size_t length, struct keyset *keyset, struct error *error)
{
    *keyset = (struct keyset){0};
    AUTO(BIO) *input = must(BIO_new_mem_buf(text, (int)length));
    char room[LIMIT_K1_BYTES + sizeof "\r\n"];
    const char *heading = read_line(input, room, sizeof room);
    if (text_starts(heading, "k1."))
        return fail(error, "is a public k1 line, and the private file that `sharness-ai keygen` wrote is needed");
    if (!text_equal(heading, KEYSET_HEADING))
        return fail(error, "is not an identity from `sharness-ai keygen`: it must start with \"" KEYSET_HEADING "\"");
    if (!keyset_parse(read_line(input, room, sizeof room), keyset, error))
        return fail_within(error, "line 2");
    if (read_private_key(input, &keyset->encryption) && read_private_key(input, &keyset->signing))
        return true;
    ERR_clear_error();
    keyset_free(keyset);
    return fail(error, "its private keys are damaged, or do not belong to its k1 line");
}
