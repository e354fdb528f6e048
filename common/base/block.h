/* Sixteen bytes at a time, for the loops that read every byte of a model request. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

typedef unsigned char block_t __attribute__((vector_size(16)));

static inline block_t block_at(const char *text)
{
    block_t block;
    memcpy(&block, text, sizeof block);
    return block;
}

/* Bit n is set if byte n of a comparison's result is. */
static inline uint64_t block_bits(block_t found)
{
#ifdef __SSE2__
    typedef char chars_t __attribute__((vector_size(16)));
    return (unsigned)__builtin_ia32_pmovmskb128((chars_t)found);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (le64toh(halves[0]) & tops) * gather >> 56 | (le64toh(halves[1]) & tops) * gather >> 56 << 8;
#endif
}
