/* One card as the panel lays it out, and the person's place in it. It is pure. */
#pragma once

#include "json/document.h"

struct layout {
    json_t *card, *lines;
    size_t width, height;
    size_t top;      /* the first line in view */
    size_t selected; /* a row of the overview */
    size_t seen;     /* how many of the lines, from the first, have been in view */
};

/* What the heading and the last lines say. */
struct layout_frame {
    const char *key_name;
    size_t other_questions;
    bool shows_choices;
};

/* Takes over the card. `layout` starts zeroed. */
void layout_set(struct layout *layout, json_t *card);
void layout_resize(struct layout *layout, size_t width, size_t height);
void layout_move(struct layout *layout, bool is_down, bool by_screen);
bool layout_was_read(const struct layout *layout);
/* The card that the selected row opens, or NULL. Borrowed. */
json_t *layout_selection(const struct layout *layout);
/* Appends what draws all of the screen. */
void layout_draw(const struct layout *layout, struct layout_frame frame, struct buffer *output);
void layout_free(struct layout *layout);
