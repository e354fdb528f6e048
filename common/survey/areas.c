#include "survey/areas.h"

#include "base/path.h"
#include "base/text.h"
#include "manifest/paths.h"

#include <string.h>

int areas_split(const struct areas *areas, const char *path, const char **inner)
{
    bool outside = areas->paths[AREA_GIT] && text_starts(path, GIT_AREA_PREFIX);
    *inner = path + (outside ? strlen(GIT_AREA_PREFIX) : 0);
    return outside ? AREA_GIT : AREA_WORKSPACE;
}

bool areas_find(const struct areas *areas, const char *path, struct place *place)
{
    int area = areas_split(areas, path, &path);
    return place_find(areas->roots[area], path, place) && place->status.st_mode;
}

char *areas_host_path(const struct areas *areas, const char *path)
{
    int area = areas_split(areas, path, &path);
    return path_join(areas->paths[area], path);
}

char *areas_locate(const struct areas *areas, const char *host_path)
{
    char *inside = path_follow(areas->paths[AREA_WORKSPACE], "", host_path);
    if (inside || !areas->paths[AREA_GIT])
        return inside;
    AUTO_FREE char *in_git = path_follow(areas->paths[AREA_GIT], "", host_path);
    return in_git && *in_git ? path_join(".git", in_git) : NULL;
}
