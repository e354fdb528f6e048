/* The headers that a proxy passes on. */
#include "http/headers.h"

#include <string.h>

void headers_remove(struct headers *headers, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (strcasecmp(headers->items[i].name, name) != 0) {
            headers->items[kept++] = headers->items[i];
            continue;
        }
        free(headers->items[i].name);
        free(headers->items[i].value);
    }
    headers->count = kept;
}

static bool lists_name(const char *list, const char *name)
{
    for (size_t length; list && *(list += strspn(list, ", \t")); list += length) {
        length = strcspn(list, ", \t");
        if (length == strlen(name) && strncasecmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static bool is_named_by_connection(const struct headers *headers, const char *name)
{
    for (size_t i = 0; i < headers->count; i++)
        if (strcasecmp(headers->items[i].name, "connection") == 0 && lists_name(headers->items[i].value, name))
            return true;
    return false;
}

void headers_forward(struct headers *to, const struct headers *from)
{
    static const char hop_by_hop[] = "connection content-length transfer-encoding keep-alive te trailer upgrade expect "
                                     "proxy-connection proxy-authorization proxy-authenticate";
    for (size_t i = 0; i < from->count; i++)
        if (!lists_name(hop_by_hop, from->items[i].name) && !is_named_by_connection(from, from->items[i].name))
            headers_add(to, from->items[i].name, from->items[i].value);
}
