#include "base/buffer.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t length)
{
    size_t limit = buffer->limit ? buffer->limit : LIMIT_BUFFER_BYTES;
    if (buffer->overflowed || length > limit - buffer->length) {
        buffer->overflowed = true;
        return NULL;
    }
    size_t needed = buffer->length + length + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t doubled = buffer->capacity * 2 + 64;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = must(realloc(buffer->data, buffer->capacity));
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

bool buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    char *room = buffer_reserve(buffer, length);
    if (!room)
        return false;
    if (length)
        memcpy(room, data, length);
    buffer_commit(buffer, length);
    return true;
}

bool buffer_append_text(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    return buffer_append_text(buffer, text);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    if (!length)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : text_copy("");
    *buffer = (struct buffer){.limit = buffer->limit};
    return data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){.limit = buffer->limit};
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->capacity);
    buffer_free(buffer);
}
