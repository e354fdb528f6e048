/* The input is a name, a NUL and a content. Nothing that the allow-list passes is a hook, a redirect or a command. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/allowed.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool has_head(const void *context, const char *folder)
{
    (void)context;
    return strlen(folder) % 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = text_slice((const char *)data, strnlen((const char *)data, size));
    size_t start = strlen(name) + (strlen(name) < size);
    AUTO_FREE char *value = text_slice((const char *)data + start, size - start);
    const char *inner = git_name_within(name, has_head, NULL);
    require(inner >= name && inner <= name + strlen(name));
    enum git_need need = git_file_need(name, S_IFREG | 0755);
    require(need == GIT_NEEDS_TO_GO || need == GIT_NEEDS_CONFIG || text_ends(name, ".sample"));
    if (git_content_is_inert(name, (const char *)data + start, size - start)) {
        require(!path_within(name, "hooks") && !path_within(name, "objects") && !text_equal(name, "commondir"));
        require(!text_equal(name, "rebase-merge/git-rebase-todo") ||
                (!text_starts(value, "exec") && !strstr(value, "\nexec")));
    }
    if (git_setting_is_inert(name, value, true) && text_ends(name, "url"))
        require(strchr(value, ':') && !strchr("-./", *value) && !strchr(value, ' ') &&
                !text_starts(strchr(value, ':'), "::"));
    return 0;
}
