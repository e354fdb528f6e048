/*
 * Follows the app's output just far enough to know when other output may be put between, and which of the terminal's
 * modes to put back afterwards. It has a fixed size and allocates nothing. An app that misleads it spoils only its own
 * screen: the panel sets every mode that it depends on.
 */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum { LONGEST_KEPT_SEQUENCE = 255 };

struct sequence {
    char text[LONGEST_KEPT_SEQUENCE + 1];
    size_t length; /* it may pass the text's, which is then only the start */
};

/* A zeroed one is a fresh terminal's. */
struct modes {
    enum { IN_TEXT, IN_CHARACTER, IN_ESCAPE, IN_CONTROL, IN_STRING, IN_STRING_ESCAPE } state;
    unsigned missing_bytes; /* of a character */
    struct sequence partial, margins, title;
    uint32_t changed; /* private modes that differ from a fresh terminal's */
    unsigned keyboard_pushes;
    bool modifies_other_keys, has_new_title;
};

void modes_follow(struct modes *modes, const char *output, size_t length);
/* Whether the output so far ends outside every sequence and character. */
bool modes_are_at_rest(const struct modes *modes);
/* If so, the panel takes the app's own screen, and the app must draw it again. */
bool modes_use_second_screen(const struct modes *modes);

/* Each appends what to send: for a blank screen in a known state, and to give the app's back. */
void modes_leave_app(const struct modes *modes, struct buffer *output);
void modes_return_to_app(const struct modes *modes, struct buffer *output);
/* For an app that has ended without turning its modes off. */
void modes_reset(const struct modes *modes, struct buffer *output);
void sequence_replay(const struct sequence *sequence, struct buffer *output);
