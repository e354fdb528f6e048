/* What is read from a decrypted letter: its expiry, its secret, and the vault key in that. */
#include "base/text.h"
#include "kms/vault.h"
#include "sealed/letter.h"
#include "sealed/pasted.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A time of day and a zone move a time by less than two days from its date's midnight. */
static void check_time(const char *text)
{
    int64_t time, midnight;
    if (!letter_time(text, &time))
        return;
    AUTO_FREE char *date = text_slice(text, strlen("2026-01-31"));
    if (!letter_time(date, &midnight) || llabs(time - midnight) >= 2L * 24 * 3600)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(json_t) *letter = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
    check_time(member_text(letter, "expires"));
    struct error error;
    AUTO_SECRET *secret = letter_secret(letter, "ab12", &error);
    size_t length;
    const char *text = secret ? pasted_secret(secret, &length, &error) : NULL;
    if (text && (!length || length > LIMIT_SECRET_BYTES || text_has_control(text, length)))
        abort();
    struct vault_key key;
    if (text && vault_parse(text, length, &key) &&
        (!key.passphrase_length || key.passphrase + key.passphrase_length + 1 + strlen(key.id) != text + length))
        abort();
    return 0;
}
