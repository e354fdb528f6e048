#include "survey/widen.h"

#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { MOST_INCLUDES = 64 };

static char *absolute(const char *folder, const char *path)
{
    if (!text_starts(path, "~/"))
        return path[0] == '/' ? text_copy(path) : path_join(folder, path);
    AUTO_FREE char *home = path_of_home();
    return path_join(home, path + 2);
}

static void protect_host_path(struct scope *scope, const char *host_path)
{
    AUTO_FREE char *path = areas_locate(scope->areas, host_path);
    if (path && !path_in_git(path))
        scope_add(scope, path, (struct path_verdict){PATH_PROTECTED, NULL});
}

/* A glob for any depth matches behind the link anyway, unless that leads where the glob does not reach. */
static void hide_behind(struct scope *scope, const char *link, const char *target)
{
    for (size_t i = 0, count = scope->rules.lists.hide.count; i < count; i++) {
        const char *pattern = scope->rules.lists.hide.items[i];
        bool escapes = text_starts(pattern, "**/") && path_in_dependency(target) && !path_in_dependency(link);
        const char *rest = escapes ? pattern : glob_beyond(pattern, link);
        AUTO_FREE char *glob = rest ? path_join(target, rest) : NULL;
        if (glob)
            scope_add(scope, glob,
                      (struct path_verdict){PATH_HIDDEN, pattern, glob_is_default(&scope->rules, pattern)});
    }
}

void widen_link(struct scope *scope, const char *path, const struct place *place, struct path_verdict verdict)
{
    AUTO_FREE char *written = place_read_link(place);
    if (!written)
        return;
    AUTO_FREE char *link = areas_host_path(scope->areas, path);
    AUTO_FREE char *folder = path_parent(link);
    AUTO_FREE char *whole = written[0] == '/' ? text_copy(written) : path_join(folder, written);
    AUTO_FREE char *target = areas_locate(scope->areas, whole);
    if (!target)
        return;
    struct stat status;
    if (fstatat(place->folder, place->name, &status, 0) < 0 || S_ISDIR(status.st_mode))
        hide_behind(scope, path, target);
    if (verdict.class == PATH_OPEN)
        return;
    if (path_judge(&scope->rules, path, 0).class != PATH_OPEN || verdict.class == PATH_HIDDEN)
        return scope_add(scope, target, verdict);
    /* It stands for a folder on the way to protected names, which therefore lie beneath its target. */
    for (size_t i = 0, count = scope->rules.lists.protect.count; i < count; i++) {
        const char *rest = glob_beyond(scope->rules.lists.protect.items[i], path);
        AUTO_FREE char *glob = rest ? path_join(target, rest) : NULL;
        scope_add(scope, glob, verdict);
    }
}

static void read_config(const char *host_path, struct list *settings)
{
    AUTO_FREE char *real = realpath(host_path, NULL);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    if (real && git_read(root, real + 1, LIMIT_GIT_CONFIG_BYTES, &text))
        git_config_parse(buffer_text(&text), text.length, settings);
}

/* A file of a git folder may be a link to one that sessions can write. */
static void protect_other_names(struct scope *scope, const char *host_path)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (readlink(host_path, target, sizeof target - 1) > 0) {
        AUTO_FREE char *folder = path_parent(host_path);
        AUTO_FREE char *whole = absolute(folder, target);
        protect_host_path(scope, whole);
    } else if (lstat(host_path, &status) == 0) {
        scope_note_twins(scope, &status, TWIN_FIXED);
    }
}

/* Settings that are known to name no program. */
static bool is_plain_data(const char *name, const char *value)
{
    static const char *const patterns[] = {
        "user.*",        "branch.*", "*url",       "*.fetch", "*.push",      "*.active",       "*file",
        "core.worktree", "include*", "*.template", "safe.*",  "*.insteadof", "core.hookspath", "init.defaultbranch"};
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (glob_name(patterns[i], name))
            return true;
    return text_starts(name, "alias.") && *value != '!';
}

/* Each word that is a file's name, or a path that a session could make one. A variable may stand for the top. */
static void protect_named_files(struct scope *scope, const char *setting, const char *top)
{
    AUTO_FREE char *name = text_slice(setting, strcspn(setting, "\n"));
    const char *at = setting + strlen(name) + 1;
    for (size_t length; *at && !is_plain_data(name, setting + strlen(name) + 1); at += length + (at[length] != '\0')) {
        length =
            at == setting + strlen(name) + 1 && access(at, F_OK) == 0 ? strlen(at) : strcspn(at, " \t\n!;&|()<>=`'\"");
        AUTO_FREE char *word = text_slice(at, length);
        AUTO_FREE char *plain = absolute(top, word);
        AUTO_FREE char *beneath = text_format("%s%s", top, strchr("/$", *word) ? strchrnul(word, '/') : "");
        struct stat status;
        if (stat(plain, &status) == 0 ? S_ISREG(status.st_mode) : strchr(word, '/') && !strpbrk(word, "*$%:"))
            protect_host_path(scope, plain);
        if (stat(beneath, &status) == 0 && S_ISREG(status.st_mode))
            protect_host_path(scope, beneath);
    }
}

static void protect_hooks(struct scope *scope, const char *folder)
{
    AUTO_FREE char *inside = areas_locate(scope->areas, folder);
    static const char *const at_top[] = {"pre-*", "post-*", "*commit-msg", "reference-transaction"};
    for (size_t i = 0; text_equal(inside, "") && i < COUNT(at_top); i++)
        scope_add(scope, at_top[i], (struct path_verdict){PATH_PROTECTED, NULL});
    protect_host_path(scope, folder);
    protect_other_names(scope, folder);
    AUTO_LIST names = {0};
    if (!inside || path_in_git(inside))
        place_names(&(struct place){AT_FDCWD, folder}, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *hook = path_join(folder, names.items[i]);
        protect_other_names(scope, hook);
    }
}

static void read_configs(struct scope *scope, struct list *files, struct list *settings)
{
    for (size_t i = 0; i < files->count && i < MOST_INCLUDES; i++) {
        AUTO_FREE char *folder = path_parent(files->items[i]);
        size_t first = settings->count;
        read_config(files->items[i], settings);
        protect_host_path(scope, files->items[i]);
        protect_other_names(scope, files->items[i]);
        for (size_t j = first; j < settings->count; j++)
            if (git_config_include(settings->items[j]))
                list_adopt(files, absolute(folder, git_config_include(settings->items[j])));
    }
}

void widen_git(struct scope *scope, const char *git_folder, const char *top)
{
    AUTO_LIST settings = {0};
    AUTO_LIST files = {0};
    list_extend(&settings, &scope->person);
    for (size_t i = 0; i < settings.count; i++) {
        const char *included = git_config_include(settings.items[i]);
        AUTO_FREE char *path = included && strchr("/~", *included) ? absolute("/", included) : NULL;
        if (path)
            protect_host_path(scope, path);
    }
    if (git_folder) {
        /* By its name, since a new worktree's own folder may not have come out of the session yet. */
        AUTO_FREE char *parent = path_parent(git_folder);
        AUTO_FREE char *common =
            text_equal(path_name(parent), "worktrees") ? path_parent(parent) : text_copy(git_folder);
        AUTO_FREE char *hooks = path_join(common, "hooks");
        list_adopt(&files, path_join(common, "config"));
        list_adopt(&files, path_join(git_folder, "config.worktree"));
        read_configs(scope, &files, &settings);
        protect_hooks(scope, hooks);
    }
    for (size_t i = 0; i < settings.count; i++) {
        const char *setting = settings.items[i];
        AUTO_FREE char *hooks =
            text_starts(setting, "core.hookspath\n") ? absolute(top, strchr(setting, '\n') + 1) : NULL;
        if (hooks)
            protect_hooks(scope, hooks);
        protect_named_files(scope, setting, top);
    }
}

void widen_from_above(struct scope *scope)
{
    const char *workspace = scope->areas->paths[AREA_WORKSPACE];
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(workspace, &top);
    if (git_folder && !text_equal(top, workspace))
        widen_git(scope, git_folder, top);
}

void widen_git_entry(struct scope *scope, const char *path, const struct place *place, bool is_trusted)
{
    AUTO_FREE char *entry = path_join(scope->areas->paths[AREA_WORKSPACE], path);
    AUTO_FREE char *top = path_parent(entry);
    AUTO_FREE char *written = git_read_pointer(place->folder, place->name, "gitdir: ");
    AUTO_FREE char *target = written ? path_follow("/", top + 1, written) : NULL;
    AUTO_FREE char *git_folder = target ? path_join("/", target) : is_trusted ? text_copy(entry) : NULL;
    widen_git(scope, git_folder, top);
}
