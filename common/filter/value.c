#include "filter/value.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <string.h>

/* So much text after an example's mark may be a real key that follows a look-alike. */
enum { SHORTEST_KEY = 20 };

static const char *const example_marks[] = {
    "xxxxxxxx", "********", "00000000000", "your-", "your_", "example", "placeholder", "changeme", "redacted",
};

/* How the sample values of the OAuth RFCs and of Google's TOTP guide begin. Libraries quote them everywhere. */
static const char *const published_samples[] = {"2YotnFZFEjr1", "tGzv3JOkF0XG", "mF_9.B5f-4.1", "czZCaGRSa3F0",
                                                "JBSWY3DPEHPK"};

static const char *const manual_passwords[] = {
    "pass", "passwd", "pwd",    "pword",  "secret",   "token",         "user",   "username", "foo",
    "bar",  "baz",    "test",   "xxx",    "port",     "abc",           "xyz",    "p4ssw0rd", "123",
    "1234", "12345",  "123456", "mypass", "mysecret", "x-oauth-basic", "apikey", "api_key",  "api-key",
};

/* For each letter, those that commonly follow it in English words and in identifiers. */
static const char *const followers[26] = {
    "bcdgiklmnprstuvxy",
    "aeilorsuy",
    "acehiklortu",
    "adeiorsu",
    "acdefglmnpqrstvwxy",
    "aefilortu",
    "aeghilnrsu",
    "aeiot",
    "abcdefglmnoprstvxz",
    "eos",
    "eis",
    "adeilostuy",
    "abeimopu",
    "acdefgikostuv",
    "bcdfgiklmnoprstuvw",
    "aehiloprtu",
    "u",
    "acdegikmnorstuvy",
    "acehiopstuwy",
    "acehiloprstuy",
    "abceilmnprst",
    "aei",
    "aehior",
    "pt",
    "enps",
    "e",
};

static bool has_at(const char *value, size_t length, size_t at, const char *word)
{
    return (value[at] | 0x20) == (word[0] | 0x20) && strlen(word) <= length - at &&
           strncasecmp(value + at, word, strlen(word)) == 0;
}

static bool is_example(const char *value, size_t length)
{
    for (size_t i = 0; i < COUNT(published_samples); i++)
        if (has_at(value, length, 0, published_samples[i]))
            return true;
    for (size_t i = 0; i < COUNT(example_marks); i++) {
        size_t tail = strlen(example_marks[i]) + SHORTEST_KEY - 1;
        for (size_t at = length > tail ? length - tail : 0; at < length; at++)
            if (has_at(value, length, at, example_marks[i]))
                return true;
    }
    return false;
}

/* $NAME, ${NAME}, $(command), {name}, {{ name }}, %s, %(name)s, <name> and the like. */
static bool is_reference(const char *value, size_t length)
{
    char last = value[length - 1];
    if (memmem(value, length, "${", 2) || memmem(value, length, "{{", 2) || memmem(value, length, "#{", 2) ||
        memmem(value, length, "$(", 2) || memmem(value, length, "%(", 2) || memmem(value, length, "...", 3))
        return true;
    if (value[0] == '$') {
        size_t end = 1;
        while (end < length && (isalnum((unsigned char)value[end]) || value[end] == '_'))
            end++;
        return end == length;
    }
    return (strchr("{<[(%", value[0]) && strchr("}>])%", last)) || (value[0] == '*' && last == '*');
}

static bool is_common_pair(unsigned char first, unsigned char second)
{
    return isalpha(first) && isalpha(second) && strchr(followers[tolower(first) - 'a'], tolower(second));
}

/* Of the neighbouring characters in words, most are common pairs; in random letters and digits, about a fifth. */
static bool looks_generated(const unsigned char *value, size_t length)
{
    size_t pairs = 0, common = 0, digits = 0, upper = 0, lower = 0, distinct = 0, counting = 0, turns = 0;
    bool seen[128] = {0};
    for (size_t at = 0; at < length; at++) {
        unsigned char here = value[at], before = at ? value[at - 1] : ' ';
        if (here >= sizeof seen)
            return false;
        distinct += !seen[here];
        seen[here] = true;
        digits += isdigit(here) != 0;
        upper += isupper(here) != 0;
        lower += islower(here) != 0;
        if (!isalnum(here) || !isalnum(before))
            continue;
        counting += here == before + 1;
        turns += !isdigit(here) != !isdigit(before) || (islower(before) && isupper(here));
        if (isdigit(here) && isdigit(before))
            continue;
        pairs++;
        common += !(islower(before) && isupper(here)) && is_common_pair(before, here);
    }
    bool is_mixed = (digits > 0) + (upper > 0) + (lower > 0) >= 2;
    return is_mixed && distinct >= 7 && turns >= 2 && counting * 2 < length && common * 2 < pairs;
}

static bool is_manual_password(const char *value, size_t length)
{
    for (size_t i = 0; i < COUNT(manual_passwords); i++)
        if (strlen(manual_passwords[i]) == length && has_at(value, length, 0, manual_passwords[i]))
            return true;
    return length >= 8 && has_at(value, length, length - 8, "password");
}

static bool is_location(const char *value, size_t length)
{
    return memmem(value, length, "://", 3) || memmem(value, length, "./", 2) || memmem(value, length, "::", 2) ||
           has_at(value, length, 0, "~/") || has_at(value, length, 0, "arn:");
}

bool value_is_secret(enum check check, const char *value, size_t length)
{
    if (check == CHECK_RANDOM)
        return looks_generated((const unsigned char *)value, length) && !is_example(value, length) &&
               !is_reference(value, length) && !is_location(value, length);
    if (check == CHECK_PASSWORD)
        return !is_example(value, length) && !is_reference(value, length) && !is_manual_password(value, length);
    return check != CHECK_FORMAT || !is_example(value, length);
}
