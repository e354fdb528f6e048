/* A k1 line that is accepted has two usable keys, and a fingerprint that follows from its own text. */
#include "base/text.h"
#include "sealed/base64.h"
#include "sealed/keyset.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *line = text_slice((const char *)data, size);
    AUTO_KEYSET keyset = {0};
    struct error error;
    if (!keyset_parse(line, &keyset, &error))
        return 0;
    const char *start = strchr(line + strlen("k1."), '.') + 1;
    AUTO_FREE char *signing = text_slice(start, strcspn(start, "."));
    AUTO_BUFFER der = {0};
    char hash[HASH_SIZE];
    if (!base64_decode(signing, BASE64URL, &der) || EVP_PKEY_get_bits(keyset.encryption) != 4096 ||
        EVP_PKEY_get_bits(keyset.signing) != 256 || text_has_control(line, strlen(line)))
        abort();
    hash_bytes(der.data, der.length, hash);
    struct buffer forged = {.data = line, .length = SIGNATURE_BYTES};
    if (!text_starts(hash, keyset.fingerprint) || keyset_has_signed(&keyset, data, size, &forged))
        abort();
    return 0;
}
