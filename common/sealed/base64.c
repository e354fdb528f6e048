#include "sealed/base64.h"

#include "base/memory.h"

#include <string.h>

void base64_append(struct buffer *text, const void *data, size_t length, enum base64 alphabet)
{
    size_t size = sodium_base64_encoded_len(length, (int)alphabet);
    sodium_bin2base64(must(buffer_reserve(text, size)), size, data, length, (int)alphabet);
    buffer_commit(text, size - 1);
}

bool base64_decode(const char *text, enum base64 alphabet, struct buffer *bytes)
{
    /* libsodium 1.0.18 takes bytes above 127 for digits. */
    size_t size = 0, length = 0;
    for (; text && text[size]; size++)
        if ((unsigned char)text[size] > 127)
            return false;
    unsigned char *room = text ? (unsigned char *)buffer_reserve(bytes, size) : NULL;
    if (!room || sodium_base642bin(room, size, text, size, NULL, &length, NULL, (int)alphabet) != 0)
        return false;
    buffer_commit(bytes, length);
    return true;
}
