#include "sealed/letter.h"

#include "base/text.h"
#include "sealed/base64.h"

#include <ctype.h>
#include <fnmatch.h>
#include <malloc.h>
#include <string.h>

#define KIND "pki.sgit.ai/message/v1"

static void wipe_and_free(void *memory)
{
    if (memory)
        sodium_memzero(memory, malloc_usable_size(memory));
    free(memory);
}

void letter_initialise(void)
{
    json_set_alloc_funcs(malloc, wipe_and_free);
}

/* The canonical JSON and a newline. The buffer gets all its room first, since growing would leave copies behind. */
static bool write_canonical(const json_t *letter, struct buffer *text)
{
    struct error unsaid;
    *text = (struct buffer){.limit = json_dumpb(letter, NULL, 0, JSON_COMPACT) + 1};
    return buffer_reserve(text, text->limit) && document_canonical(letter, text, &unsaid) &&
           buffer_append_text(text, "\n");
}

static json_t *json_time(time_t time)
{
    char text[sizeof "2026-01-31T12:00:00.000Z"] = "";
    struct tm parts;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S.000Z", gmtime_r(&time, &parts));
    return json_string(text);
}

bool letter_seal(const struct keyset *sender, const struct keyset *recipient, const struct letter_text *draft,
                 struct envelope *envelope, struct error *error)
{
    if (__builtin_add_overflow(draft->now, draft->seconds, &(time_t){0}))
        return fail(error, "the message would expire after the last date that this machine can count");
    AUTO(json_t) *letter = json_pack("{s:i, s:s, s:s, s:s, s:o, s:s%, s:s*}", "v", 1, "kind", KIND, "to",
                                     recipient->fingerprint, "from", sender->fingerprint, "at", json_time(draft->now),
                                     "text", draft->text, draft->length, "subject", draft->subject);
    if (letter && draft->seconds)
        json_object_set_new(letter, "expires", json_time(draft->now + draft->seconds));
    AUTO_WIPED signed_text = {0};
    if (!letter || !write_canonical(letter, &signed_text))
        return fail(error, "the secret is not UTF-8 text");
    unsigned char signature[SIGNATURE_BYTES];
    if (!keyset_sign(sender, signed_text.data, signed_text.length, signature, error))
        return false;
    AUTO_BUFFER encoded = {0};
    base64_append(&encoded, signature, sizeof signature, BASE64);
    json_object_set_new(letter, "sig", json_string(encoded.data));
    AUTO_WIPED plaintext = {0};
    if (!write_canonical(letter, &plaintext))
        return fail(error, "the message cannot be written");
    return envelope_seal(sender, recipient, &plaintext, envelope, error);
}

/* Reads `separator` (unless it is NUL) and then exactly `digits` digits. On failure nothing is consumed. */
static bool take_number(const char **text, char separator, int digits, int most, int *number)
{
    const char *at = *text;
    if (separator && *at++ != separator)
        return false;
    int value = 0;
    for (; digits > 0; digits--) {
        if (!isdigit((unsigned char)*at))
            return false;
        value = 10 * value + (*at++ - '0');
    }
    if (value > most)
        return false;
    *text = at;
    *number = value;
    return true;
}

static bool read_zone(const char *text, int *seconds)
{
    int hours = 0, minutes = 0;
    char sign = *text;
    if (sign == '+' || sign == '-') {
        if (!take_number(&text, sign, 2, 23, &hours) ||
            (*text && !take_number(&text, *text == ':' ? ':' : 0, 2, 59, &minutes)))
            return false;
    } else if (sign == 'Z') {
        text++;
    }
    *seconds = (sign == '-' ? -60 : 60) * (60 * hours + minutes);
    return !*text;
}

bool letter_time(const char *text, int64_t *time)
{
    int year, month, day, days, hour = 0, minute = 0, second = 0, zone = 0;
    if (!text || !take_number(&text, 0, 4, 9999, &year) || !take_number(&text, '-', 2, 12, &month) ||
        !take_number(&text, '-', 2, 31, &day))
        return false;
    if (*text && (!take_number(&text, 'T', 2, 23, &hour) || !take_number(&text, ':', 2, 59, &minute)))
        return false;
    if (take_number(&text, ':', 2, 60, &second) && text[0] == '.' && isdigit((unsigned char)text[1]))
        text += 1 + strspn(text + 1, "0123456789");
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    /* Not timegm, which ends in 2038 on i386. A day that does not exist is moved into another month. */
    if (!OPENSSL_gmtime_adj(&date, 0, 0) || date.tm_mon != month - 1 || !read_zone(text, &zone) ||
        !OPENSSL_gmtime_diff(&days, NULL, &(struct tm){.tm_year = 70, .tm_mday = 1}, &date))
        return false;
    *time = INT64_C(86400) * days + 3600L * hour + 60L * minute + second - zone;
    return true;
}

static bool is_signed_inside(json_t *letter, const struct keyset *sender)
{
    AUTO_BUFFER signature = {0};
    AUTO_WIPED signed_text = {0};
    return base64_decode(member_text(letter, "sig"), BASE64, &signature) && json_object_del(letter, "sig") == 0 &&
           write_canonical(letter, &signed_text) &&
           keyset_has_signed(sender, signed_text.data, signed_text.length, &signature);
}

static bool check_inside(json_t *letter, const struct envelope *envelope, const struct keyset *sender, int64_t now,
                         struct refusal *refusal)
{
    if (json_integer_value(json_object_get(letter, "v")) != 1 || !text_equal(member_text(letter, "kind"), KIND))
        return deny(refusal, 403, "letter", "the message does not hold version 1 of " KIND);
    if (!is_signed_inside(letter, sender))
        return deny(refusal, 403, "signature", "the inner signature is missing or wrong: %s did not write this message",
                    envelope->from);
    /* Else a recipient could pass a signed letter on as if it had been written to someone else. */
    if (!text_equal(member_text(letter, "to"), envelope->to))
        return deny(refusal, 403, "recipient", "the message was written to another recipient than its code names");
    if (!text_equal(member_text(letter, "from"), envelope->from))
        return deny(refusal, 403, "senders", "the message names another sender than its code does");
    const json_t *expires = json_object_get(letter, "expires");
    if (!expires || json_is_null(expires))
        return true;
    int64_t end;
    if (!letter_time(json_string_value(expires), &end))
        return deny(refusal, 403, "letter", "the message's \"expires\" is not an ISO 8601 time");
    return now < end ||
           deny(refusal, 403, "expired", "the message expired %lld s ago: ask for a new one", (long long)(now - end));
}

static bool check_outside(const struct envelope *envelope, const struct keyset *recipient, const struct keyset *sender,
                          struct refusal *refusal)
{
    if (!text_equal(envelope->to, recipient->fingerprint))
        return deny(refusal, 403, "recipient", "the message is sealed for another recipient, %s, and this one is %s",
                    envelope->to, recipient->fingerprint);
    if (!sender)
        return deny(refusal, 403, "senders", "the message is from %s, who is not among the accepted senders",
                    envelope->from);
    if (!keyset_has_signed(sender, envelope->ciphertext.data, envelope->ciphertext.length, &envelope->signature))
        return deny(refusal, 403, "signature",
                    "the outer signature is wrong: the code was changed, or %s did not seal it", envelope->from);
    return true;
}

json_t *letter_open(const struct envelope *envelope, const struct keyset *recipient, const struct keyset *senders,
                    size_t sender_count, int64_t now, struct refusal *refusal)
{
    const struct keyset *sender = NULL;
    for (size_t i = 0; i < sender_count; i++)
        if (text_equal(senders[i].fingerprint, envelope->from))
            sender = &senders[i];
    if (!check_outside(envelope, recipient, sender, refusal))
        return NULL;
    AUTO_SECRET *plaintext = envelope_decrypt(envelope, recipient);
    if (!plaintext) {
        *refusal = refusal_of(403, "decryption", "the message cannot be decrypted");
        return NULL;
    }
    AUTO(json_t) *letter =
        json_loadb((const char *)secret_bytes(plaintext), secret_length(plaintext), JSON_REJECT_DUPLICATES, NULL);
    return check_inside(letter, envelope, sender, now, refusal) ? TAKE(letter) : NULL;
}

static size_t find_files(const json_t *letter, const char *pattern, const json_t **found)
{
    const json_t *files = json_object_get(letter, "files");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = member_text(json_array_get(files, i), "name");
        if (name && fnmatch(pattern, name, 0) == 0) {
            *found = json_array_get(files, i);
            count++;
        }
    }
    return count;
}

struct secret *letter_secret(const json_t *letter, const char *name, struct error *error)
{
    const json_t *file = NULL;
    AUTO_FREE char *wanted = text_format("vault-key-%s.txt", name ? name : "*");
    if (find_files(letter, "vault-key-*.txt", &file) > 1 && find_files(letter, wanted, &file) != 1)
        return error_set(error, "the message holds the keys of several vaults: choose one with --name"), NULL;
    AUTO_WIPED content = {0};
    if (file && !base64_decode(member_text(file, "data"), BASE64, &content))
        return error_set(error, "the message's vault key file is not base64"), NULL;
    const char *text = file ? content.data : member_text(letter, "text");
    size_t length = file ? content.length : text ? strlen(text) : 0;
    if (!length)
        return error_set(error, "the message holds no secret"), NULL;
    if (length > LIMIT_SECRET_BYTES)
        return error_set(error, "the secret is larger than the limit of %zu bytes", LIMIT_SECRET_BYTES), NULL;
    return secret_copy(text, length);
}
