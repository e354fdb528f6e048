#include "fs/target.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/policy.h"

#include <ctype.h>
#include <string.h>

char *target_decode(const char *text, size_t length)
{
    AUTO_FREE char *decoded = allocate(length + 1);
    for (size_t from = 0, to = 0; from < length; from++, to++) {
        decoded[to] = text[from];
        if (text[from] == '%') {
            if (length - from < 3 || !isxdigit((unsigned char)text[from + 1]) ||
                !isxdigit((unsigned char)text[from + 2]))
                return NULL;
            decoded[to] = (char)strtol((char[]){text[from + 1], text[from + 2], '\0'}, NULL, 16);
            from += 2;
        }
        if (!decoded[to])
            return NULL;
    }
    return TAKE(decoded);
}

char *target_relative(const char *workspace, const char *path)
{
    const char *root = path_within(path, workspace)          ? workspace
                       : path_within(path, POLICY_WORKSPACE) ? POLICY_WORKSPACE
                                                             : NULL;
    if (root)
        path += strlen(root) + (path[strlen(root)] == '/');
    size_t length = strlen(path);
    return text_slice(path, length - (length > 1 && path[length - 1] == '/'));
}
