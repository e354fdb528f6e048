#include "filter/value.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "filter/name.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

/* So much text after an example's mark may be a real key that follows a look-alike. */
enum { SHORTEST_KEY = 20 };
enum {
    SHORTEST_CHOSEN = 6,
    SHORTEST_RUN = 7,
    SHORTEST_SPELT = 8,
    SHORTEST_TOKEN = 8,
    SHORTEST_OPAQUE = 16,
    FEWEST_DISTINCT = 7
};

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

struct makeup {
    size_t upper, lower, digits, joiners, marks, symbols, others;
};

/* Joiners and marks are what names and tokens are made of. Symbols are what people add to a password. */
static struct makeup makeup_of(const char *value, size_t length)
{
    struct makeup makeup = {0};
    for (size_t at = 0; at < length; at++) {
        unsigned char here = (unsigned char)value[at];
        if (isupper(here))
            makeup.upper++;
        else if (islower(here))
            makeup.lower++;
        else if (isdigit(here))
            makeup.digits++;
        else if (here == '_' || here == '-' || here == '.')
            makeup.joiners++;
        else if (here == '+' || here == '/' || here == '=' || here == '~' || here == ':')
            makeup.marks++;
        else if (isgraph(here))
            makeup.symbols++;
        else
            makeup.others++;
    }
    return makeup;
}

/* Of its runs of letters and figures. Names are made of short runs, or of letters that commonly go together. */
struct texture {
    size_t longest_run, distinct, pairs, common, turns;
};

static struct texture texture_of(const char *value, size_t length)
{
    struct texture texture = {0};
    bool seen[256] = {0};
    for (size_t at = 0, run = 0; at < length; at++) {
        unsigned char here = (unsigned char)value[at], before = at ? (unsigned char)value[at - 1] : ' ';
        run = isalnum(here) || here == '+' || here == '/' ? run + 1 : 0;
        texture.longest_run = MAX(texture.longest_run, run);
        texture.distinct += !seen[here];
        seen[here] = true;
        texture.pairs += isalpha(here) && isalpha(before);
        texture.common += is_common_pair(before, here) && !(islower(before) && isupper(here));
        texture.turns += isalnum(here) && isalnum(before) && !isdigit(here) != !isdigit(before);
    }
    return texture;
}

static bool is_hex(const char *value, size_t length)
{
    size_t at = 0;
    while (at < length && isxdigit((unsigned char)value[at]))
        at++;
    return at == length;
}

static bool is_file_name(const char *value, size_t length)
{
    const char *dot = memrchr(value, '.', length);
    size_t ending = dot ? length - (size_t)(dot - value) - 1 : 0;
    return ending >= 2 && ending <= 4 && makeup_of(dot + 1, ending).lower + (value[length - 1] == '2') * 2 >= ending;
}

/* Base64 has slashes too, but no words between them. */
static bool is_path(const char *value, size_t length)
{
    return value[0] == '/' && !looks_generated((const unsigned char *)value, length);
}

/* What lockfiles and manifests put beside a package's name. */
static bool is_version_or_digest(const char *value, size_t length)
{
    static const char *const digests[] = {"sha1-", "sha256-", "sha256=", "sha256:", "sha384-", "sha512-", "h1:"};
    for (size_t i = 0; i < COUNT(digests); i++)
        if (has_at(value, length, 0, digests[i]))
            return true;
    size_t dots = 0, at = strchr("v^~=", value[0]) != NULL;
    for (; at < length && (isdigit((unsigned char)value[at]) || value[at] == '.'); at++)
        dots += value[at] == '.';
    return dots >= 2;
}

static bool is_algorithm(const char *value, size_t length)
{
    static const char *const signs[] = {"HmacSHA", "withRSA", "withECDSA", "Padding", "-SHA256", "_SHA256"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (memmem(value, length, signs[i], strlen(signs[i])))
            return true;
    return false;
}

static bool stands_for_another(const char *value, size_t length)
{
    return is_example(value, length) || is_reference(value, length) || is_location(value, length) ||
           is_path(value, length) || is_algorithm(value, length) || is_version_or_digest(value, length);
}

/* An address, a mask or a request's code. */
static bool is_machine_number(const char *value, size_t length)
{
    size_t sign = value[0] == '-';
    return length <= strlen("0x0123456789abcdefULL") && has_at(value, length, sign, "0x");
}

static bool is_token(const char *value, size_t length)
{
    if (length < SHORTEST_TOKEN || is_machine_number(value, length))
        return false;
    struct makeup makeup = makeup_of(value, length);
    /* The keys that some frameworks generate use all of ASCII, the space too. */
    bool is_wild = length >= 48 && makeup.symbols * 6 >= length && makeup.others * 12 < length;
    if ((makeup.others > 0 && !is_wild) || memchr(value, '\\', length) || is_file_name(value, length))
        return false;
    struct texture texture = texture_of(value, length);
    bool is_long = length >= SHORTEST_OPAQUE, is_generated = looks_generated((const unsigned char *)value, length);
    if (makeup.symbols > 0)
        return is_long && is_generated && !stands_for_another(value, length);
    bool is_numbered = (texture.turns >= 3 && texture.longest_run == length) || texture.turns >= 4 ||
                       (is_long && makeup.digits * 3 >= length && makeup.marks == 0);
    bool is_lettered = texture.longest_run >= SHORTEST_OPAQUE && texture.common * 2 < texture.pairs;
    return (is_generated || is_numbered || is_lettered) && texture.longest_run >= SHORTEST_RUN &&
           texture.distinct >= FEWEST_DISTINCT && !stands_for_another(value, length);
}

static bool is_opaque(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    return length >= SHORTEST_OPAQUE && makeup.symbols == 0 && !memchr(value, ':', length) &&
           looks_generated((const unsigned char *)value, length) && is_token(value, length);
}

/* A regular expression, a format string or markup. */
static bool is_pattern(const char *value, size_t length)
{
    static const char *const signs[] = {".*", ".+", "[^", "(?", "]+", "]*", "]{", "%s",
                                        "%d", "%v", "{}", "</", "<%", "%{", "**", "$_"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (memmem(value, length, signs[i], 2))
            return !looks_generated((const unsigned char *)value, length) || length < SHORTEST_TOKEN;
    return memchr(value, '\\', length) || memchr(value, '|', length) || strchr("-+.,:;=<>{[()]}", value[0]);
}

/* PASSWORD, or MY_DB_PASSWORD: a manual's stand-in, or the variable that holds it. */
static bool is_constant(const struct makeup *makeup)
{
    return makeup->lower + makeup->symbols + makeup->marks == 0 && makeup->upper > 0 &&
           (makeup->joiners > 0 || makeup->digits == 0);
}

/* Several words, which are not a message. */
static bool is_phrase(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    return makeup.others > 0 && makeup.others * 4 < length && makeup.symbols + makeup.marks == 0 &&
           !name_has_filler(value, length);
}

static bool is_word(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    if (length < SHORTEST_PASSWORD || makeup.upper + makeup.lower + makeup.digits < SHORTEST_PASSWORD - 1)
        return false;
    if (is_token(value, length))
        return true;
    /* "password2" is a field's name, while "Password123!" is somebody's password. */
    bool is_plain = makeup.symbols == 0 && makeup.digits < 2;
    return (!memchr(value, ' ', length) || is_phrase(value, length)) && !stands_for_another(value, length) &&
           !is_manual_password(value, length) && !is_machine_number(value, length) && !is_pattern(value, length) &&
           !is_constant(&makeup) && !is_file_name(value, length) && !(is_plain && name_is_filler(value, length));
}

static bool is_chosen(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    if (length < SHORTEST_CHOSEN || makeup.upper + makeup.lower < 2 || memchr(value, ' ', length) ||
        !is_word(value, length))
        return false;
    /* A label may be in any language, and end as a question or with a star. */
    if (makeup.digits == 0 && (makeup.others > 0 || (makeup.symbols == 1 && strchr("?*", value[length - 1]))))
        return false;
    bool is_numbered_name = makeup.joiners > 0 && makeup.digits == 1 && makeup.upper == 0; /* "root-ca5" */
    return is_token(value, length) || makeup.symbols > 0 ||
           (makeup.digits > 0 && makeup.marks == 0 && !is_numbered_name);
}

/* One long word or number, or four words joined by hyphens. A label starts with a capital, and a field's name is short.
 */
static bool is_spelt(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    bool is_joined = makeup.joiners >= 3 && !memchr(value, '.', length) && !memchr(value, '_', length);
    bool is_uniform = makeup.lower + (is_joined ? makeup.joiners : 0) == length || makeup.digits == length;
    return length >= SHORTEST_SPELT && is_uniform && is_word(value, length) && !name_has_filler(value, length);
}

static bool is_encoded(const char *value, size_t length)
{
    unsigned char start[48];
    size_t size, part = MIN(length / 4 * 4, sizeof start / 3 * 4);
    if (length < 8 || (length % 4 != 0 && length < SHORTEST_KEY) ||
        sodium_base642bin(start, sizeof start, value, part, NULL, &size, NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;
    size_t printable = 0;
    while (printable < size && (isprint(start[printable]) || isspace(start[printable])))
        printable++;
    return printable == size || (!is_hex(value, length) && is_opaque(value, length));
}

bool value_is_secret(enum check check, const char *value, size_t length)
{
    switch (check) {
    case CHECK_FORMAT:
        return !is_example(value, length);
    case CHECK_RANDOM:
        return looks_generated((const unsigned char *)value, length) && !is_example(value, length) &&
               !is_reference(value, length) && !is_location(value, length);
    case CHECK_PASSWORD:
        return !is_example(value, length) && !is_reference(value, length) && !is_manual_password(value, length);
    case CHECK_OPAQUE:
        return is_opaque(value, length);
    case CHECK_WORD:
        return is_word(value, length);
    case CHECK_CHOSEN:
        return is_chosen(value, length);
    case CHECK_SPELT:
        return is_chosen(value, length) || is_spelt(value, length);
    case CHECK_ENCODED:
        return is_encoded(value, length);
    default:
        return true;
    }
}

bool value_is_assigned(enum check check, const char *value, size_t length)
{
    return check == CHECK_RANDOM ? is_token(value, length) : value_is_secret(check, value, length);
}

/* "postgres" or "db_password": ordinary text is full of it. */
static bool is_well_known(const char *value, size_t length)
{
    struct makeup makeup = makeup_of(value, length);
    bool is_name = makeup.digits + makeup.symbols + makeup.marks == 0;
    return texture_of(value, length).distinct < SHORTEST_PASSWORD ||
           (length < SHORTEST_SPELT && is_manual_password(value, length)) ||
           (is_name && length < SHORTEST_OPAQUE && name_is_filler(value, length));
}

bool value_is_worth_knowing(enum check check, const char *value, size_t length)
{
    if (length < SHORTEST_CHOSEN || text_has_control(value, length) || is_well_known(value, length))
        return false;
    if (check == CHECK_OPAQUE)
        return is_opaque(value, length);
    struct makeup makeup = makeup_of(value, length);
    /* A chosen password may have "example" or "..." in it, and a generated one "./" or "${" by chance. */
    bool is_mixed = makeup.digits > 0 && makeup.upper > 0 && makeup.lower > 0 && isalnum((unsigned char)value[0]) &&
                    !has_at(value, length, 0, "your");
    if (check == CHECK_CHOSEN && is_mixed && (is_example(value, length) || memmem(value, length, "...", 3)))
        return true;
    if (stands_for_another(value, length))
        return looks_generated((const unsigned char *)value, length) && makeup.symbols > 0 &&
               !is_example(value, length) && !memmem(value, length, "://", 3) && !strchr("})>", value[length - 1]);
    if (check == CHECK_SPELT && value_is_secret(check, value, length))
        return true;
    bool is_setting = makeup.lower == length || makeup.digits == length || is_constant(&makeup) ||
                      is_file_name(value, length) || name_is_filler(value, length);
    return check == CHECK_CHOSEN || is_token(value, length) || (length >= SHORTEST_OPAQUE && !is_setting);
}

/* As a variable that holds a secret does. */
static bool ends_in_term(const char *value, size_t length)
{
    static const char *const terms[] = {"Key", "_key", "Token", "_token", "Secret", "_secret", "Pass", "_pass"};
    for (size_t i = 0; i < COUNT(terms); i++)
        if (length > strlen(terms[i]) && memcmp(value + length - strlen(terms[i]), terms[i], strlen(terms[i])) == 0)
            return true;
    return false;
}

bool value_is_expression(const char *value, size_t length, char next)
{
    size_t start = 0;
    while (start < length && strchr("$@&*!:", value[start]))
        start++;
    size_t end = start;
    while (end < length && (isalnum((unsigned char)value[end]) || value[end] == '_'))
        end++;
    if (end == length)
        return ends_in_term(value, length) || (start > 0 && !looks_generated((const unsigned char *)value, length));
    if (has_at(value, length, 0, "map["))
        return true;
    /* A password has a bracket or a dot by chance, and goes on at random. */
    if (length >= SHORTEST_TOKEN && looks_generated((const unsigned char *)value, length) && next != '"' &&
        next != '\'')
        return strchr("([", value[length - 1]) || (value[end] == '(' && value[length - 1] == ')');
    bool is_member = end + 1 < length && strchr(".?!", value[end]) && (value[end] == '.' || value[end + 1] == '.');
    if (is_member || memmem(value, length, "->", 2) || memmem(value, length, "::", 2))
        return end + 1 == length || !isdigit((unsigned char)value[end + 1]);
    return strchr("([<{", value[end]) && (strchr("([{)]>}?", value[length - 1]) || strchr("\"', ", next));
}
