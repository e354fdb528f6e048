/*
 * What a terminal sends: keys in its plain form, xterm's modifyOtherKeys or kitty's protocol, and between them its
 * replies to the app's queries, which must never pass for keys. It is pure.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum { KEY_ESCAPE = 0x1b, KEY_UP = 0x110000, KEY_DOWN, KEY_PAGE_UP, KEY_PAGE_DOWN };

struct key {
    enum {
        INPUT_OTHER,
        INPUT_PRESS,
        INPUT_REPEAT,
        INPUT_RELEASE,
        INPUT_REPLY,
        INPUT_PASTE_START,
        INPUT_PASTE_END
    } kind;
    unsigned code; /* a character or one of the above; 0 for any other key, and with Alt or Super */
    bool has_control;
};

/* The length of what begins the input, or 0 if its end has not come. */
size_t key_read(const char *input, size_t length, struct key *key);
/* "ctrl-]", "ctrl-g" and the like give the character; "none" gives 0. */
MUST_CHECK bool key_parse_name(const char *name, unsigned *code, struct error *error);
