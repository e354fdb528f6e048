#include "base/path.h"

#include "base/memory.h"
#include "base/text.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>

bool path_is_normal(const char *path)
{
    if (text_equal(path, "/"))
        return true;
    return path[0] == '/' && !strstr(path, "//") && !strstr(path, "/./") && !strstr(path, "/../") &&
           !text_ends(path, "/") && !text_ends(path, "/.") && !text_ends(path, "/..");
}

char *path_join(const char *folder, const char *name)
{
    char *path = must(malloc(strlen(folder) + strlen(name) + sizeof "/")), *end = stpcpy(path, folder);
    if (*folder && *name && end[-1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

char *path_parent(const char *path)
{
    AUTO_FREE char *copy = text_copy(path);
    return text_copy(dirname(copy));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_of_program(const char *name)
{
    static char self[PATH_MAX];
    if (!*self && !realpath("/proc/self/exe", self))
        *self = '\0';
    /* Without /proc the result names nothing, and running it fails with this path in the message. */
    AUTO_FREE char *folder = *self ? path_parent(self) : text_copy("/proc/self/exe");
    return path_join(folder, name);
}
