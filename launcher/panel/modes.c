#include "launcher/panel/modes.h"

#include "base/text.h"

#include <string.h>

#define CSI "\x1b["
/* Ends whatever sequence the terminal is in. */
#define CANCEL "\x18\x1b\\"

enum { ESCAPE = 0x1b, CAN = 0x18, SUB = 0x1a, MOST_KEYBOARD_PUSHES = 64 };

static const struct {
    unsigned number;
    bool is_on_at_first;
    enum { SCREEN, PANEL_SETS, APPS_ALONE } use;
} followed[] = {
    {1049, false, SCREEN},     {1047, false, SCREEN},     {47, false, SCREEN},       {7, true, PANEL_SETS},
    {25, true, PANEL_SETS},    {2004, false, PANEL_SETS}, {2026, false, PANEL_SETS}, {1, false, APPS_ALONE},
    {1000, false, APPS_ALONE}, {1002, false, APPS_ALONE}, {1003, false, APPS_ALONE}, {1004, false, APPS_ALONE},
    {1006, false, APPS_ALONE}, {2031, false, APPS_ALONE},
};

static void set_private_modes(struct modes *modes, const char *numbers, bool is_on)
{
    for (char *end; *numbers; numbers = end + (*end != '\0')) {
        unsigned long number = strtoul(numbers, &end, 10);
        for (size_t i = 0; i < COUNT(followed); i++) {
            if (followed[i].number != number)
                continue;
            modes->changed &= ~(1U << i);
            modes->changed |= (uint32_t)(is_on != followed[i].is_on_at_first) << i;
        }
    }
}

static void end_control(struct modes *modes, char final)
{
    const char *body = modes->partial.text + strlen(CSI);
    if (*body == '?' && (final == 'h' || final == 'l')) {
        set_private_modes(modes, body + 1, final == 'h');
    } else if (final == 'r' && body[strspn(body, "0123456789;")] == final) {
        modes->margins = modes->partial;
    } else if (final == 'u' && *body == '>' && modes->keyboard_pushes < MOST_KEYBOARD_PUSHES) {
        modes->keyboard_pushes++;
    } else if (final == 'u' && *body == '<' && modes->keyboard_pushes) {
        modes->keyboard_pushes--;
    } else if (final == 'm' && text_starts(body, ">4")) {
        modes->modifies_other_keys = text_equal(body, ">4;1m") || text_equal(body, ">4;2m");
    }
}

static void end_string(struct modes *modes)
{
    modes->state = IN_TEXT;
    if (!text_starts(modes->partial.text, "\x1b]0;") && !text_starts(modes->partial.text, "\x1b]2;"))
        return;
    modes->title = modes->partial;
    modes->has_new_title = true;
}

static void keep(struct sequence *sequence, unsigned char byte)
{
    if (sequence->length < LONGEST_KEPT_SEQUENCE) {
        sequence->text[sequence->length] = (char)byte;
        sequence->text[sequence->length + 1] = '\0';
    }
    sequence->length += sequence->length <= LONGEST_KEPT_SEQUENCE;
}

static void begin(struct modes *modes, unsigned char byte)
{
    modes->partial.length = 0;
    keep(&modes->partial, byte);
    modes->missing_bytes = 1U + (byte >= 0xe0) + (byte >= 0xf0);
    if (byte == ESCAPE)
        modes->state = IN_ESCAPE;
    else
        modes->state = byte >= 0xc0 ? IN_CHARACTER : IN_TEXT;
}

static void follow_escape(struct modes *modes, unsigned char byte)
{
    bool is_first = modes->partial.length == 2;
    if (is_first && byte == '[')
        modes->state = IN_CONTROL;
    else if (is_first && byte && strchr("]PX^_", byte))
        modes->state = IN_STRING;
    else if (is_first && byte == 'c')
        *modes = (struct modes){0};
    else if (byte >= '0')
        modes->state = IN_TEXT;
}

static void follow_byte(struct modes *modes, unsigned char byte)
{
    if (modes->state == IN_STRING_ESCAPE && byte != '\\')
        begin(modes, ESCAPE);
    bool is_cut = byte == CAN || byte == SUB || (byte == ESCAPE && modes->state != IN_STRING) ||
                  (modes->state == IN_CHARACTER && (byte & 0xc0) != 0x80);
    if (modes->state == IN_TEXT || is_cut)
        return begin(modes, byte);
    keep(&modes->partial, byte);
    if (modes->state == IN_CHARACTER && !--modes->missing_bytes) {
        modes->state = IN_TEXT;
    } else if (modes->state == IN_ESCAPE) {
        follow_escape(modes, byte);
    } else if (modes->state == IN_CONTROL && byte >= '@') {
        end_control(modes, (char)byte);
        modes->state = IN_TEXT;
    } else if (modes->state == IN_STRING && byte == ESCAPE) {
        modes->state = IN_STRING_ESCAPE;
    } else if (modes->state == IN_STRING_ESCAPE || (modes->state == IN_STRING && byte == '\a')) {
        end_string(modes);
    }
}

void modes_follow(struct modes *modes, const char *output, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)output[i];
        if (modes->state != IN_TEXT || byte == ESCAPE || byte >= 0xc0)
            follow_byte(modes, byte);
    }
}

bool modes_are_at_rest(const struct modes *modes)
{
    return modes->state == IN_TEXT;
}

bool modes_use_second_screen(const struct modes *modes)
{
    for (size_t i = 0; i < COUNT(followed); i++)
        if (followed[i].use == SCREEN && modes->changed & 1U << i)
            return true;
    return false;
}

void sequence_replay(const struct sequence *sequence, struct buffer *output)
{
    if (sequence->length <= LONGEST_KEPT_SEQUENCE)
        buffer_append(output, sequence->text, sequence->length);
}

void modes_leave_app(const struct modes *modes, struct buffer *output)
{
    buffer_append_text(output, CANCEL CSI "?2026l");
    /* Both save the cursor, with its colours and character set. */
    buffer_append_text(output, modes_use_second_screen(modes) ? "\x1b"
                                                                "7"
                                                              : CSI "?1049h");
    /* No margins, origin, insertion, colour, link or other character set; wrapping, marked pastes, and no cursor. */
    buffer_append_text(output, CSI "?69l" CSI "r" CSI "?6l" CSI "4l" CSI "0m\x1b]8;;\x1b\\\x1b(B\x0f");
    buffer_append_text(output, CSI "?7h" CSI "?2004h" CSI "?25l");
}

void modes_return_to_app(const struct modes *modes, struct buffer *output)
{
    buffer_append_text(output, CSI "0m" CSI "H" CSI "J");
    sequence_replay(&modes->margins, output);
    buffer_append_text(output, modes_use_second_screen(modes) ? "\x1b"
                                                                "8"
                                                              : CSI "?1049l");
    for (size_t i = 0; i < COUNT(followed); i++)
        if (followed[i].use == PANEL_SETS)
            buffer_printf(output, CSI "?%u%c", followed[i].number,
                          followed[i].is_on_at_first == !(modes->changed & 1U << i) ? 'h' : 'l');
    if (modes_are_at_rest(modes))
        return;
    /* The rest of a long string is swallowed by one that means nothing. */
    if (modes->partial.length > LONGEST_KEPT_SEQUENCE)
        buffer_append_text(output, "\x1b]999;");
    sequence_replay(&modes->partial, output);
}

void modes_reset(const struct modes *modes, struct buffer *output)
{
    if (!modes_are_at_rest(modes) && modes->state != IN_CHARACTER)
        buffer_append_text(output, CANCEL);
    for (size_t i = COUNT(followed); i-- > 0;)
        if (modes->changed & 1U << i && followed[i].use != SCREEN)
            buffer_printf(output, CSI "?%u%c", followed[i].number, followed[i].is_on_at_first ? 'h' : 'l');
    /* Each screen has a stack of its own. */
    if (modes->keyboard_pushes)
        buffer_printf(output, CSI "<%uu", modes->keyboard_pushes);
    if (modes_use_second_screen(modes))
        buffer_append_text(output, CSI "?1049l");
    if (modes->keyboard_pushes && modes_use_second_screen(modes))
        buffer_printf(output, CSI "<%uu", modes->keyboard_pushes);
    if (modes->modifies_other_keys)
        buffer_append_text(output, CSI ">4m");
}
