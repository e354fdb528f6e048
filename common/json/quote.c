#include "json/quote.h"

#include <string.h>

void quote_json(struct buffer *json, const char *text, size_t length)
{
    static const char special[] = "\"\\\b\f\n\r\t", names[] = "\"\\bfnrt";
    buffer_append_text(json, "\"");
    size_t plain = 0;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] >= 0x20 && text[i] != '"' && text[i] != '\\')
            continue;
        buffer_append(json, text + plain, i - plain);
        plain = i + 1;
        const char *named = text[i] ? strchr(special, text[i]) : NULL;
        if (named)
            buffer_append(json, (char[]){'\\', names[named - special]}, 2);
        else
            buffer_printf(json, "\\u%04x", (unsigned)text[i]);
    }
    buffer_append(json, text + plain, length - plain);
    buffer_append_text(json, "\"");
}
