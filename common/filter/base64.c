/* Secrets that are wrapped once in base64, on one line or in lines of 64 or 76 characters. */
#include "base/memory.h"
#include "filter/scanner.h"

#include <ctype.h>
#include <string.h>

enum { SHORTEST_RUN = 24, NARROW_LINE = 64, WIDE_LINE = 76 };

/* The value of a digit of either alphabet, or -1. */
static int digit_value(char character)
{
    static signed char values[256];
    if (!values['A']) {
        const char *digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        for (int value = 0; digits[value]; value++)
            values[(int)digits[value]] = (signed char)(value + 1);
        values['-'] = values['+'];
        values['_'] = values['/'];
    }
    return values[(unsigned char)character] - 1;
}

bool base64_is_digit(char character)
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

static size_t run_start(const struct pass *pass, size_t at)
{
    while (at > pass->base64_done && base64_is_digit(pass->text[at - 1]))
        at--;
    while (at > pass->base64_done && base64_line_before(pass->text, at, &at)) {}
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

/* libsodium's decoder takes one alphabet and whole groups, and runs in constant time: here all three are wrong. */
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

static void search_from(struct pass *pass, size_t start, size_t end, char *plain)
{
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

size_t base64_search(struct pass *pass, size_t at)
{
    size_t start = run_start(pass, at), end = run_end(pass, at);
    if (end - start < SHORTEST_RUN)
        return end;
    /* The run may begin with characters that are not part of the encoding, so every alignment is tried. */
    AUTO_FREE char *plain = allocate(end - start);
    for (size_t skipped = 0; skipped < 4; skipped++)
        search_from(pass, start + skipped, end, plain);
    return end;
}
