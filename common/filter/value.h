/* Tells a secret from an example, a variable or an identifier that has a secret's shape. */
#pragma once

#include "filter/rules.h"

/*
 * CHECK_FORMAT: anything but a marked example (xxxxxxxx, your-key, ...EXAMPLE).
 * CHECK_RANDOM: it must also look generated, not like words, a number, a path or a reference.
 * CHECK_PASSWORD: words will do, but not a reference or one of the words that manuals use.
 */
bool value_is_secret(enum check check, const char *value, size_t length);
