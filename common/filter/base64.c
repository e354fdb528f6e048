/* Secrets that are wrapped once in base64, on one line or in lines of 64 or 76 characters. */
#include "base/block.h"
#include "base/memory.h"
#include "filter/scanner.h"

#include <ctype.h>
#include <string.h>

enum { SHORTEST_RUN = 24, NARROW_LINE = 64, WIDE_LINE = 76 };

/* The value of a digit, or -1. The last two are rare in encoded ASCII, so base64url is mostly covered too. */
static inline int digit_value(char character)
{
    /* clang-format off */
    static const signed char values[256] = {
        ['A'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
        ['a'] = 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52,
        ['0'] = 53, 54, 55, 56, 57, 58, 59, 60, 61, 62,
        ['+'] = 63, ['/'] = 64,
    };
    /* clang-format on */
    return values[(unsigned char)character] - 1;
}

inline bool base64_is_digit(char character)
{
    return digit_value(character) >= 0;
}

bool base64_line_before(const char *text, size_t at, size_t *start)
{
    if (at == 0 || text[at - 1] != '\n')
        return false;
    size_t end = at - 1 - (at > 1 && text[at - 2] == '\r'), first = end;
    while (first > 0 && end - first <= WIDE_LINE && base64_is_digit(text[first - 1]))
        first--;
    if ((end - first != NARROW_LINE && end - first != WIDE_LINE) || (first > 0 && text[first - 1] != '\n'))
        return false;
    *start = first;
    return true;
}

static size_t run_start(const struct pass *pass, size_t at, size_t earliest)
{
    while (at > earliest && base64_is_digit(pass->text[at - 1]))
        at--;
    while (at > earliest && base64_line_before(pass->text, at, &at)) {
    }
    return at;
}

static size_t run_end(const struct pass *pass, size_t at)
{
    for (;;) {
        while (at < pass->length && base64_is_digit(pass->text[at]))
            at++;
        size_t next = at + 1 + (at < pass->length && pass->text[at] == '\r'), line;
        if (next >= pass->length || !base64_is_digit(pass->text[next]) || !base64_line_before(pass->text, next, &line))
            return at;
        at = next;
    }
}

/* libsodium's decoder wants whole groups, and is slow because it runs in constant time. */
static size_t decode(const char *run, size_t length, char *plain)
{
    size_t size = 0;
    unsigned bits = 0, bit_count = 0;
    for (size_t at = 0; at < length; at++) {
        int value = digit_value(run[at]);
        if (value < 0)
            continue;
        bits = bits << 6 | (unsigned)value;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            plain[size++] = (char)(bits >> bit_count);
        }
    }
    return size;
}

/*
 * A bit for each alignment in which the run decodes to a stretch of ASCII, as a secret would. A long identifier, a
 * path or a hash seldom has one, and costs no more than this.
 */
static unsigned textual_alignments(const char *run, size_t length)
{
    /* Bit n of `streaks` is set if the last n + 1 digits, read from the start of a group, leave each top bit clear. */
    unsigned alignments = 0, streaks = 7;
    /* Bits 5, 3 and 1 of a digit are a byte's top bit in the first, second and third place of a group. */
    static const unsigned broken[] = {[0x20] = 0x111111, [0x08] = 0x222222, [0x28] = 0x333333, [0x02] = 0x444444,
                                      [0x22] = 0x555555, [0x0a] = 0x666666, [0x2a] = 0x777777};
    for (size_t at = 0, digits = 0; at < length; at++) {
        int value = digit_value(run[at]);
        if (value < 0)
            continue;
        digits++;
        streaks = (streaks << 1 | 1) & ~broken[value & 0x2a];
        if (streaks >> (SHORTEST_RUN - 1) & 1)
            alignments |= 1U << digits % 4;
    }
    return alignments;
}

/* Counts digits forward through a run, past its line breaks. */
struct cursor {
    size_t at, digits;
};

static size_t offset_of_digit(const char *text, struct cursor *cursor, size_t digit)
{
    for (; cursor->digits < digit || !base64_is_digit(text[cursor->at]); cursor->at++)
        cursor->digits += base64_is_digit(text[cursor->at]);
    return cursor->at;
}

static void search_from(struct pass *pass, size_t start, size_t end)
{
    AUTO_FREE char *plain = allocate(end - start);
    struct pass inner = {.filter = pass->filter, .text = plain, .is_decoded = true};
    inner.length = decode(pass->text + start, end - start, plain);
    pass_run(&inner);
    struct cursor cursor = {start, 0};
    for (size_t i = 0; i < inner.found.count; i++) {
        struct finding found = inner.found.items[i].finding;
        /* A final newline and the padding go with the secret. */
        bool is_last = inner.length - found.end <= (isspace((unsigned char)plain[inner.length - 1]) ? 1 : 0);
        found.start = offset_of_digit(pass->text, &cursor, found.start * 8 / 6);
        found.end = is_last ? end : offset_of_digit(pass->text, &cursor, (found.end * 8 - 1) / 6) + 1;
        while (is_last && found.end < pass->length && found.end < end + 2 && pass->text[found.end] == '=')
            found.end++;
        pass_add(pass, found, inner.found.items[i].rank);
    }
    free(inner.found.items);
}

static inline uint64_t digit_bits(const char *text)
{
    block_t bytes = block_at(text);
    return block_bits((block_t)(((bytes | ' ') - 'a' < 26) | (bytes - '/' < 11) | (bytes == '+')));
}

/* An offset within the next run of SHORTEST_RUN digits, or within some shorter run at the end; else `length`. */
static size_t find_long_word(const char *text, size_t at, size_t length)
{
    _Static_assert(SHORTEST_RUN == 24, "the shifts below add up to one less");
    uint64_t digits = 0; /* a bit for each of the last 64 bytes */
    for (; length - at >= 2 * sizeof(block_t); at += 2 * sizeof(block_t)) {
        __builtin_prefetch(text + at + 1024);
        digits = digits >> 32 | digit_bits(text + at) << 32 | digit_bits(text + at + sizeof(block_t)) << 48;
        uint64_t ends = digits & digits << 1;
        ends &= ends << 2;
        ends &= ends << 4;
        ends &= ends << 8;
        ends &= ends << 8;
        if (ends >> 32)
            return at + (size_t)__builtin_ctzll(ends >> 32);
    }
    if (digits >> 63)
        return at - 1;
    /* Fewer than 32 bytes are left, so a long run among them would cover this one. */
    return length - at >= SHORTEST_RUN && base64_is_digit(text[at + 8]) ? at + 8 : length;
}

void base64_search(struct pass *pass)
{
    for (size_t at, end = 0; (at = find_long_word(pass->text, end, pass->length)) < pass->length;) {
        size_t start = run_start(pass, at, end);
        end = run_end(pass, at);
        /* The run may begin with characters that are not part of the encoding. */
        unsigned alignments = end - start < SHORTEST_RUN ? 0 : textual_alignments(pass->text + start, end - start);
        for (size_t skipped = 0; skipped < 4; skipped++)
            if (alignments >> skipped & 1)
                search_from(pass, start + skipped, end);
    }
}
