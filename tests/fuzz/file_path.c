/* A path that the routes accept stays inside, and a rule on its folder covers it. */
#include "base/text.h"
#include "files/beneath.h"
#include "fs/target.h"
#include "manifest/paths.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *decoded = target_decode((const char *)data, size);
    if (!decoded)
        return 0;
    AUTO_FREE char *followed = path_follow("/w", "a/b", decoded);
    require(!followed || strlen(followed) >= 4096 || beneath_is_valid(followed));
    AUTO_FREE char *path = target_relative("/w", decoded);
    if (!beneath_is_valid(path))
        return 0;
    AUTO_FREE char *same = path_follow("/w", "", path);
    require(text_equal(same, path));
    const struct path_rules rules = {.lists.protect = {(char *[]){"**/.git/hooks", NULL}, 1}};
    AUTO_FREE char *framed = text_format("/%s/", path);
    bool is_hook = strstr(framed, "/.git/hooks/");
    require((path_judge(&rules, path, S_IFDIR).class == PATH_PROTECTED) == is_hook);
    require((path_judge(&rules, path, S_IFLNK).class == PATH_PROTECTED) == (is_hook || text_ends(framed, "/.git/")));
    return 0;
}
