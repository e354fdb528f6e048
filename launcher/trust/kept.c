#include "launcher/trust/kept.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "json/document.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static char *resolve_workspace(const char *workspace, struct error *error)
{
    char *real = realpath(workspace ? workspace : ".", NULL);
    if (!real)
        error_set_errno(error, "cannot use the workspace %s", workspace ? workspace : ".");
    return real;
}

static char *kept_file(const char *real_workspace, const char *name)
{
    char hash[HASH_SIZE];
    hash_bytes(real_workspace, strlen(real_workspace), hash);
    AUTO_FREE char *config = path_of_config();
    return text_format("%s/manifests/%.64s-%.12s/%s", config, path_name(real_workspace), hash + strlen("sha256:"),
                       name);
}

char *kept_manifest_path(const char *workspace, const char *kind, struct error *error)
{
    AUTO_FREE char *real = resolve_workspace(workspace, error);
    AUTO_FREE char *name = text_format("%s.json", kind);
    return real ? kept_file(real, name) : NULL;
}

bool kept_manifest_use(const char *workspace, const char *path, struct error *error)
{
    AUTO_FREE char *real = resolve_workspace(workspace, error);
    if (!real)
        return false;
    AUTO_FREE char *link = kept_file(real, "current");
    AUTO_FREE char *folder = path_parent(link);
    AUTO_FREE char *temporary = text_format("%s.%d", link, getpid());
    unlink(temporary);
    return folder_make(folder, 0700, error) && ((symlink(path, temporary) == 0 && rename(temporary, link) == 0) ||
                                                fail_errno(error, "%s: cannot be written", link));
}

char *kept_manifest_current(const char *workspace, struct error *error)
{
    AUTO_FREE char *real = resolve_workspace(workspace, error);
    if (!real)
        return NULL;
    for (AUTO_FREE char *folder = text_copy(real); !text_equal(folder, "/");) {
        AUTO_FREE char *link = kept_file(folder, "current");
        char target[PATH_MAX] = "";
        if (readlink(link, target, sizeof target - 1) > 0)
            return text_copy(target);
        AUTO_FREE char *child = folder;
        folder = path_parent(child);
    }
    error_set(error, "%s has no manifest yet: start sharness-session there once, or name a file with --manifest", real);
    return NULL;
}
