#include "launcher/panel/keys.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { SHIFT = 1, CONTROL = 4, LOCKS = 64 | 128 };
enum { OTHER_KEY = 27, PAGE_UP = 5, PAGE_DOWN = 6, PASTE_START = 200, PASTE_END = 201, OLD_MOUSE_BYTES = 3 };
enum { FIELDS = 3, PARTS = 3, LARGEST_NUMBER = 0x10ffff };

static void read_byte(unsigned char byte, struct key *key)
{
    *key = (struct key){INPUT_PRESS, byte < 0x80 ? byte : 0};
    if (byte >= ' ' || byte == '\t' || byte == '\r' || byte == KEY_ESCAPE)
        return;
    key->has_control = true;
    key->code = (unsigned)tolower(byte | '@');
}

/* "93:125;5:1" has two fields of two parts. An absent number is 0. */
static void read_numbers(const char *text, size_t length, unsigned numbers[FIELDS][PARTS])
{
    size_t field = 0, part = 0;
    for (size_t i = 0; i < length && field < FIELDS; i++) {
        if (text[i] == ';') {
            field++;
            part = 0;
        } else if (text[i] == ':') {
            part++;
        } else if (part < PARTS && isdigit((unsigned char)text[i]) && numbers[field][part] <= LARGEST_NUMBER) {
            numbers[field][part] = numbers[field][part] * 10 + (unsigned)(text[i] - '0');
        }
    }
}

static unsigned code_of(char final, unsigned numbers[FIELDS][PARTS])
{
    unsigned first = numbers[0][0];
    if (final == 'A' || final == 'B')
        return final == 'A' ? KEY_UP : KEY_DOWN;
    if (final == '~' && (first == PAGE_UP || first == PAGE_DOWN))
        return first == PAGE_UP ? KEY_PAGE_UP : KEY_PAGE_DOWN;
    unsigned code = 0;
    if (final == '~' && first == OTHER_KEY)
        code = numbers[2][0];
    /* On another alphabet's layout, the third part is the key that lies there on a US one. */
    if (final == 'u')
        code = first >= 0x80 ? numbers[0][2] : first;
    return code < 0x80 ? code : 0;
}

static void read_sequence(const char *body, size_t length, char final, struct key *key)
{
    unsigned numbers[FIELDS][PARTS] = {{0}};
    read_numbers(body, length, numbers);
    bool is_private = length && strchr("<=>?", *body);
    if ((is_private && *body != '<') || strchr("Rcnty", final)) {
        key->kind = INPUT_REPLY;
    } else if (final == '~' && (numbers[0][0] == PASTE_START || numbers[0][0] == PASTE_END)) {
        key->kind = numbers[0][0] == PASTE_START ? INPUT_PASTE_START : INPUT_PASTE_END;
    } else if (!is_private && strchr("ABu~", final)) {
        unsigned modifiers = (numbers[1][0] ? numbers[1][0] - 1 : 0) & ~(unsigned)LOCKS, event = numbers[1][1];
        *key = (struct key){event == 2 || event == 3 ? INPUT_PRESS + event - 1 : INPUT_PRESS, code_of(final, numbers),
                            modifiers == CONTROL};
        if (modifiers == SHIFT && key->code < 0x80)
            key->code = (unsigned)toupper((int)key->code);
        else if (modifiers && modifiers != CONTROL)
            key->code = 0;
    }
}

static size_t read_control_sequence(const char *input, size_t length, struct key *key)
{
    size_t end = 2;
    while (end < length && input[end] >= ' ' && input[end] < '@')
        end++;
    if (end == length)
        return 0;
    if (input[end] < '@' || input[end] > '~')
        return end;
    if (end == 2 && input[end] == 'M')
        return length > end + OLD_MOUSE_BYTES ? end + 1 + OLD_MOUSE_BYTES : 0;
    read_sequence(input + 2, end - 2, input[end], key);
    return end + 1;
}

static size_t read_string(const char *input, size_t length, struct key *key)
{
    for (size_t end = 2; end < length; end++)
        if ((input[end] == '\a' && input[1] == ']') || (input[end] == '\\' && input[end - 1] == KEY_ESCAPE)) {
            key->kind = INPUT_REPLY;
            return end + 1;
        }
    return 0;
}

size_t key_read(const char *input, size_t length, struct key *key)
{
    *key = (struct key){INPUT_OTHER};
    if (length && *input != KEY_ESCAPE) {
        read_byte((unsigned char)*input, key);
        return 1;
    }
    if (length < 2)
        return 0;
    if (input[1] == '[')
        return read_control_sequence(input, length, key);
    if (input[1] && strchr("]PX^_", input[1]))
        return read_string(input, length, key);
    if (input[1] == 'O' && length < 3)
        return 0;
    if (input[1] == 'O' && input[2] >= '@' && input[2] <= '~') {
        *key = (struct key){INPUT_PRESS, code_of(input[2], (unsigned[FIELDS][PARTS]){{0}})};
        return 3;
    }
    /* Escape, and then a key that is not a character; else Alt with one. */
    if ((unsigned char)input[1] < ' ') {
        read_byte(KEY_ESCAPE, key);
        return 1;
    }
    return 2;
}

bool key_parse_name(const char *name, unsigned *code, struct error *error)
{
    size_t prefix = strlen("ctrl-");
    bool is_shaped =
        strlen(name) == prefix + 1 && (!strncasecmp(name, "ctrl-", prefix) || !strncasecmp(name, "ctrl+", prefix));
    *code = is_shaped ? (unsigned)tolower((unsigned char)name[prefix]) : 0;
    /* The others are what Backspace, Tab, Enter and Escape send, or differ among the protocols. */
    return text_equal(name, "none") || (*code && strchr("abcdefgklnopqrstuvwxyz]\\", (int)*code)) ||
           fail(error, "the panel's key is none, ctrl-], ctrl-\\, or ctrl- and a letter but h, i, j and m; not '%s'",
                name);
}
