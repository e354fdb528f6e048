#include "launcher/panel/layout.h"

#include "base/text.h"
#include "launcher/panel/cards.h"

#include <string.h>

#define CSI "\x1b["

/* A heading and a gap above the card's lines; a gap, the choices and the other keys below. */
enum { LINES_ABOVE = 2, LINES_BELOW = 3, LEAST_WIDTH = 24, USUAL_WIDTH = 80, USUAL_HEIGHT = 24 };

static bool fits(const struct layout *layout)
{
    return layout->height > LINES_ABOVE + LINES_BELOW && layout->width >= LEAST_WIDTH;
}

static size_t room(const struct layout *layout)
{
    return fits(layout) ? layout->height - LINES_ABOVE - LINES_BELOW : 1;
}

static size_t row_of(const struct layout *layout, size_t line)
{
    return (size_t)member_integer(json_array_get(layout->lines, line), "row", 0);
}

static void scroll_to(struct layout *layout, size_t top)
{
    size_t count = json_array_size(layout->lines), last_top = count > room(layout) ? count - room(layout) : 0;
    layout->top = top < last_top ? top : last_top;
    if (layout->seen < layout->top + room(layout))
        layout->seen = layout->top + room(layout);
}

void layout_resize(struct layout *layout, size_t width, size_t height)
{
    layout->width = width ? width : USUAL_WIDTH;
    layout->height = height ? height : USUAL_HEIGHT;
    json_decref(layout->lines);
    layout->lines = card_lines(layout->card, layout->width);
    layout->seen = layout->selected = 0;
    scroll_to(layout, 0);
}

void layout_set(struct layout *layout, json_t *card)
{
    json_decref(layout->card);
    layout->card = card;
    layout_resize(layout, layout->width, layout->height);
}

static void select_row(struct layout *layout, size_t row)
{
    size_t first = 0, count = json_array_size(layout->lines);
    while (first < count && row_of(layout, first) < row)
        first++;
    if (first == count)
        return;
    size_t end = first;
    while (end < count && row_of(layout, end) == row && end - first < room(layout))
        end++;
    layout->selected = row;
    if (first < layout->top)
        scroll_to(layout, first);
    else if (end > layout->top + room(layout))
        scroll_to(layout, end - room(layout));
}

void layout_move(struct layout *layout, bool is_down, bool by_screen)
{
    if (member_flag(layout->card, "is_overview") && !by_screen)
        return select_row(layout, is_down ? layout->selected + 1 : layout->selected - (layout->selected > 0));
    size_t step = by_screen ? room(layout) : 1;
    scroll_to(layout, is_down ? layout->top + step : layout->top - (step < layout->top ? step : layout->top));
    layout->selected = row_of(layout, layout->top);
}

bool layout_was_read(const struct layout *layout)
{
    return fits(layout) && layout->seen >= json_array_size(layout->lines);
}

json_t *layout_selection(const struct layout *layout)
{
    return json_object_get(json_array_get(json_object_get(layout->card, "rows"), layout->selected), "opens");
}

/* The frame's own texts are ASCII, and are cut to the width. */
static void put(const struct layout *layout, size_t line, const char *style, const char *text, struct buffer *output)
{
    buffer_printf(output, CSI "%zu;1H" CSI "%sm%-*.*s" CSI "0m", line + 1, style, (int)layout->width - 1,
                  (int)layout->width - 1, text);
}

static void append_choices(const struct layout *layout, struct layout_frame frame, struct buffer *text)
{
    const json_t *choices = json_object_get(layout->card, "choices");
    if (json_array_size(choices) && !layout_was_read(layout))
        buffer_printf(text, " %zu more lines: read on with Space to answer",
                      json_array_size(layout->lines) - layout->seen);
    for (size_t i = 0; frame.shows_choices && layout_was_read(layout) && i < json_array_size(choices); i++)
        buffer_printf(text, " [%s] %s  ", json_string_value(json_array_get(json_array_get(choices, i), 0)),
                      json_string_value(json_array_get(json_array_get(choices, i), 1)));
    if (layout_selection(layout))
        buffer_printf(text, " [Enter] %s",
                      member_flag(layout_selection(layout), "removes") ? "take it back" : "allow it");
}

static void append_keys(const struct layout *layout, struct layout_frame frame, struct buffer *text)
{
    bool is_overview = member_flag(layout->card, "is_overview");
    buffer_append_text(text, " Esc: back to the agent");
    if (frame.other_questions)
        buffer_printf(text, "   Tab: %zu %squestion%s", frame.other_questions,
                      json_object_get(layout->card, "question") ? "more " : "", frame.other_questions == 1 ? "" : "s");
    buffer_append_text(text, is_overview ? "   Arrows: move" : "   l: overview");
    buffer_append_text(text, "   Q: end the session");
}

void layout_draw(const struct layout *layout, struct layout_frame frame, struct buffer *output)
{
    AUTO_FREE char *heading = text_format(" SHarness (%s)   %s", frame.key_name, member_text(layout->card, "title"));
    buffer_append_text(output, CSI "0m" CSI "H" CSI "J");
    if (!fits(layout))
        return put(layout, 0, "1;7", " SHarness (Esc: back) needs a larger terminal", output);
    put(layout, 0, "1;7", heading, output);
    size_t line = LINES_ABOVE;
    for (size_t i = layout->top; i < json_array_size(layout->lines) && i < layout->top + room(layout); i++) {
        bool is_selected = member_flag(layout->card, "is_overview") && row_of(layout, i) == layout->selected;
        buffer_printf(output, CSI "%zu;1H%s%s" CSI "0m", ++line, is_selected ? CSI "1m>" : " ",
                      member_text(json_array_get(layout->lines, i), "text") + 1);
    }
    AUTO_BUFFER choices = {0};
    AUTO_BUFFER keys = {0};
    append_choices(layout, frame, &choices);
    append_keys(layout, frame, &keys);
    put(layout, line + 1, "1", buffer_text(&choices), output);
    put(layout, line + 2, "2", buffer_text(&keys), output);
}

void layout_free(struct layout *layout)
{
    json_decref(layout->card);
    json_decref(layout->lines);
    *layout = (struct layout){0};
}
