/* The inner loop of reading a JSON string. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/*
 * The offset of the next quote, backslash or control character. With `copy`, the bytes before it are written there,
 * and perhaps some after it, but never more than `length - at`.
 */
static inline size_t skip_plain(const char *text, size_t at, size_t length, char *copy)
{
    typedef unsigned char bytes_t __attribute__((vector_size(16)));
    for (bytes_t bytes; length - at >= sizeof bytes; at += sizeof bytes) {
        memcpy(&bytes, text + at, sizeof bytes);
        if (copy)
            copy = mempcpy(copy, &bytes, sizeof bytes);
        bytes = (bytes_t)((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        uint64_t halves[2];
        memcpy(halves, &bytes, sizeof halves);
        if (halves[0] | halves[1])
            return at + (halves[0] ? 0 : 8) + (size_t)__builtin_ctzll(le64toh(halves[0] ? halves[0] : halves[1])) / 8;
    }
    for (; at < length && text[at] != '"' && text[at] != '\\' && (unsigned char)text[at] >= ' '; at++)
        if (copy)
            *copy++ = text[at];
    return at;
}
