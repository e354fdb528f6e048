#include "json/line.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { MOST_DROPPED = 32 };

static const char *largest_member(json_t *line)
{
    const char *largest = NULL, *key;
    size_t most = 0;
    json_t *member;
    json_object_foreach (line, key, member) {
        size_t size = json_dumpb(member, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
        largest = size > most ? key : largest;
        most = size > most ? size : most;
    }
    return largest;
}

char *line_dump(json_t *line, size_t limit)
{
    AUTO(json_t) *dropped = must(json_array());
    while (json_array_size(dropped) < MOST_DROPPED) {
        AUTO_FREE char *text = must(json_dumps(line, JSON_COMPACT));
        if (strlen(text) < limit)
            return TAKE(text);
        AUTO_FREE char *key = text_copy(largest_member(line));
        json_object_del(line, key);
        json_array_append_new(dropped, json_string(key));
        json_object_set_new(line, "cut", json_true());
        json_object_set(line, "dropped", dropped);
    }
    return NULL;
}
