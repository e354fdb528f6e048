#include "manifest/paths.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

/* A glob for all of a folder's contents becomes the folder, which a mount can cover before they exist. */
static void load_globs(const struct list *written, struct list *globs)
{
    list_extend(globs, written);
    for (size_t i = 0; i < globs->count; i++) {
        char *glob = globs->items[i];
        while (text_ends(glob, "/") || text_ends(glob, "/**"))
            *strrchr(glob, '/') = '\0';
    }
}

void path_rules_load(const struct manifest *manifest, struct path_rules *rules)
{
    const struct fs_rules *fs = &manifest->fs;
    *rules = (struct path_rules){.exec_bits = !manifest->has[ROLE_FS] || fs->exec_bits,
                                 .max_file_mb = fs->max_file_mb,
                                 .max_files = fs->max_files};
    load_globs(&fs->protect, &rules->lists.protect);
    load_globs(&fs->hide, &rules->lists.hide);
    load_globs(&fs->allow_secrets, &rules->allow_secrets);
}

void path_lists_extend(struct path_lists *lists, const struct path_lists *more)
{
    list_extend(&lists->protect, &more->protect);
    list_extend(&lists->hide, &more->hide);
    list_extend(&lists->exempt, &more->exempt);
}

void path_lists_free(struct path_lists *lists)
{
    list_free(&lists->protect);
    list_free(&lists->hide);
    list_free(&lists->exempt);
}

void path_rules_free(struct path_rules *rules)
{
    path_lists_free(&rules->lists);
    list_free(&rules->allow_secrets);
}

/* Every name in the workspace is judged at launch, so a glob is tried only on a path that holds its literal end. */
static bool matches(const char *pattern, const char *path)
{
    const char *star = strrchr(pattern, '*'), *end = star ? star + 1 : pattern;
    return strstr(path, end + (*end == '/')) && glob_path(pattern, path);
}

static const char *first_match(const struct list *globs, const char *path)
{
    for (size_t i = 0; i < globs->count; i++)
        if (matches(globs->items[i], path))
            return globs->items[i];
    return NULL;
}

const char *glob_beyond(const char *pattern, const char *folder)
{
    const char *segment = pattern;
    for (const char *slash; (slash = strchr(segment, '/')); segment = slash + 1) {
        AUTO_FREE char *name = text_slice(segment, (size_t)(slash - segment));
        if (strstr(name, "**") || !glob_name(name, path_name(folder)))
            continue;
        /* The added name keeps the glob from matching a folder above this one. */
        AUTO_FREE char *start = text_format("%.*s/\n", (int)(slash - pattern), pattern);
        AUTO_FREE char *whole = text_format("%s/\n", folder);
        if (glob_path(start, whole))
            return slash + 1;
    }
    return NULL;
}

static bool is_exempt(const struct path_rules *rules, const char *path, mode_t type)
{
    AUTO_FREE char *as_folder = text_format("%s%s", path, !type || S_ISDIR(type) ? "/" : "");
    for (size_t i = 0; i < rules->lists.exempt.count; i++) {
        const char *exempt = rules->lists.exempt.items[i];
        if (text_ends(exempt, "/") ? text_starts(as_folder, exempt) : text_equal(path, exempt))
            return true;
    }
    return false;
}

struct path_verdict path_judge(const struct path_rules *rules, const char *path, mode_t type)
{
    if (!*path)
        return (struct path_verdict){PATH_OPEN, NULL};
    const char *pattern = first_match(&rules->lists.hide, path);
    if (pattern && !is_exempt(rules, path, type))
        return (struct path_verdict){PATH_HIDDEN, pattern};
    pattern = first_match(&rules->lists.protect, path);
    bool redirects = S_ISLNK(type) || (S_ISREG(type) && text_equal(path_name(path), ".git"));
    for (size_t i = 0; !pattern && redirects && i < rules->lists.protect.count; i++)
        if (glob_beyond(rules->lists.protect.items[i], path))
            pattern = rules->lists.protect.items[i];
    return (struct path_verdict){pattern ? PATH_PROTECTED : PATH_OPEN, pattern};
}

const char *path_class_rule(enum path_class class)
{
    return class == PATH_HIDDEN ? "hide" : "protect";
}

bool path_allows_secrets(const struct path_rules *rules, const char *path)
{
    return first_match(&rules->allow_secrets, path);
}

bool path_in_git(const char *path)
{
    return text_equal(path_name(path), ".git") || text_starts(path, ".git/") || strstr(path, "/.git/");
}

char *path_follow(const char *root, const char *folder, const char *target)
{
    AUTO_FREE char *whole = target[0] == '/' ? text_copy(target) : text_format("%s/%s/%s", root, folder, target);
    AUTO_LIST names = {0};
    list_split(&names, whole, '/');
    size_t length = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (text_equal(names.items[i], "..")) {
            const char *slash = memrchr(whole, '/', length);
            length = slash ? (size_t)(slash - whole) : 0;
        } else if (!text_equal(names.items[i], ".")) {
            whole[length++] = '/';
            length = (size_t)((char *)mempcpy(whole + length, names.items[i], strlen(names.items[i])) - whole);
        }
    }
    whole[length] = '\0';
    if (!path_within(whole, root))
        return NULL;
    const char *inside = whole + strlen(root);
    return text_copy(inside + (*inside == '/'));
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return text_slice(path, slash ? (size_t)(slash - path) : 0);
}
