#include "workspace/git/locate.h"

#include "base/path.h"
#include "base/text.h"
#include "manifest/paths.h"
#include "workspace/disk.h"

#include <limits.h>
#include <string.h>

char *git_follow(const char *file, const char *prefix)
{
    AUTO_BUFFER text = {0};
    if (!disk_read(file, PATH_MAX, &text) || !text_starts(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    size_t length = strcspn(start, "\r\n");
    AUTO_FREE char *written = text_slice(start, length);
    const char *rest = written;
    while (text_starts(rest, "../") || text_starts(rest, "./"))
        rest = strchr(rest, '/') + 1;
    /* After a name that is a symlink, ".." would lead elsewhere than it reads. */
    AUTO_FREE char *names =
        text_format("%s%s", rest == written && *rest == '/' ? "" : "/", text_equal(rest, "..") ? "" : rest);
    if (!path_is_normal(names) || start + length + strspn(start + length, "\r\n") != text.data + text.length)
        return NULL;
    AUTO_FREE char *folder = path_parent(file);
    AUTO_FREE char *inside = path_follow("/", folder + 1, written);
    return inside ? path_join("/", inside) : NULL;
}

char *git_folder_at(const char *top)
{
    AUTO_FREE char *entry = path_join(top, ".git");
    return S_ISDIR(disk_status(entry).st_mode) ? TAKE(entry) : git_follow(entry, "gitdir: ");
}

char *git_folder_over(const char *path, size_t *length)
{
    AUTO_FREE char *top = text_copy(path);
    for (char *slash, *folder; (slash = strrchr(top, '/')) != top;) {
        *slash = '\0';
        if ((folder = git_folder_at(top)))
            return *length = strlen(top), folder;
    }
    return NULL;
}

char *git_common_of(const char *git_folder)
{
    AUTO_FREE char *file = path_join(git_folder, "commondir");
    char *common = git_follow(file, "");
    return common ? common : text_copy(git_folder);
}
