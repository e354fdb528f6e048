/*
 * Cuts a credential into blocks, each so unlikely that to find it is to find an echo. It is pure.
 *
 * Blocks do not overlap. If any run of so many characters counted, a caller who can make a host echo guesses would
 * slide along the credential, and learn each next character from what is masked.
 *
 * A block has about 48 bits: 8 letters and digits, or 12 hex digits, and more where they read like words. So a fragment
 * as long as two is always found. What is often public is in no block, and is masked only beside one: the first
 * quarter, up to 32 characters; a user's name; all of a JWT but its signature. A credential without a block is masked
 * where all of it appears.
 */
#pragma once

#include <stddef.h>

/*
 * Writes the offsets of the blocks' edges to `edges`, which has room for length + 2, and returns the number of blocks.
 * None covers the start, which is often public. Words, and a short value, may give no block at all.
 */
size_t blocks_cut(const char *value, size_t length, size_t *edges);
/* What is secret in "user:password": the password, unless that is a filler after a token. Else all of it. */
const char *blocks_secret_part(const char *value, size_t *length);
