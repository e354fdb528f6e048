/*
 * What a hidden file assigns as a secret. Nothing else in it could be one, so less is asked of a value than elsewhere.
 *
 *   NAME=..., name: ... and the like, in a comment too
 *       a password or a secret   any value of 6 bytes, words included
 *       a token or an API key    a generated one, an uncommon word of 8, or one of 6 with a figure or a symbol
 *       a mere key or a vendor   a generated one
 *   what the rules find          the secret; of a private key, each line
 *   a single word                that word, as in a mounted secret
 *
 * Ports, flags, hosts, paths, references and examples stay. A value stays known until the session ends.
 */
#pragma once

#include "filter/filter.h"
#include "filter/table.h"

/* Adds the secrets of a file's text, which holds no NUL but its last, to the table. False if that is full. */
MUST_CHECK bool values_learn(struct filter *filter, const char *text, struct value_table *table);
