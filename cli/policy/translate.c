/* policy translate: the command, and what its targets share. */
#include "cli/policy/translate.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/policy/layers.h"
#include "confine/view.h"

#include <stdio.h>
#include <string.h>

#define LARGEST_MEMORY_MB (INT64_C(1) << 40)

static const struct target {
    const char *name;
    void (*translate)(struct translation *translation);
} targets[] = {{"bwrap", translate_to_bwrap},
               {"docker", translate_to_docker},
               {"claude-code", translate_to_claude_code},
               {"kubernetes", translate_to_kubernetes}};

char *translation_host_path(const struct translation *translation, const char *path)
{
    return view_host_path(translation->workspace, path);
}

bool translation_in_image(const char *path)
{
    static const char *const folders[] = {"/usr",    "/bin", "/sbin", "/lib", "/lib32", "/lib64",
                                          "/libx32", "/etc", "/proc", "/sys", "/dev"};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (path_within(path, folders[i]))
            return true;
    return text_equal(path, "/");
}

int64_t translation_memory_mb(const struct translation *translation, int64_t least)
{
    int64_t cap = translation->policy->max_memory_mb;
    return cap < least ? least : cap < LARGEST_MEMORY_MB ? cap : LARGEST_MEMORY_MB;
}

/* Whether an earlier share already gives this much. The workspace lies elsewhere, so "/" never stands in for it. */
static bool is_shared(const char *path, const char *folder)
{
    return folder && path_within(path, folder) && !(text_equal(folder, "/") && text_equal(path, POLICY_WORKSPACE));
}

static void list_shares(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    const struct list *lists[] = {&policy->read, &policy->write, &policy->exec};
    AUTO_LIST paths = {0};
    AUTO(json_t) *writable = must(json_object());
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            list_add(&paths, lists[i]->items[j]);
    for (size_t i = 0; i < policy->write.count; i++)
        json_object_set_new(writable, policy->write.items[i], json_true());
    if (translation->workspace && list_has(&paths, "/"))
        list_add(&paths, POLICY_WORKSPACE);
    paths_sort(&paths);
    const char *last_read = NULL, *last_written = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        bool writes = member_flag(writable, path) || (last_written && path_within(path, last_written));
        const char **last = writes ? &last_written : &last_read;
        if (is_shared(path, *last))
            continue;
        *last = path;
        translation->shares = array_grow(translation->shares, translation->share_count, sizeof *translation->shares);
        translation->shares[translation->share_count++] = (struct share){text_copy(path), writes};
    }
}

static void translation_free(struct translation *translation)
{
    for (size_t i = 0; i < translation->share_count; i++)
        free(translation->shares[i].path);
    free(translation->shares);
    buffer_free(&translation->form);
    list_free(&translation->gaps);
}

static const struct target *find_target(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT(targets); i++)
        if (text_equal(targets[i].name, name))
            return &targets[i];
    error_set(error, "--to must be bwrap, docker, claude-code or kubernetes, not '%s'", name);
    return NULL;
}

static int translate(int argc, char **argv)
{
    const char *name = NULL, *given_workspace = NULL;
    const struct flag flags[] = {{"to", &name, .required = true}, {"workspace", &given_workspace}, {0}};
    int status;
    AUTO(json_t) *layers = layers_from_arguments(argc, argv, flags, &status);
    if (!layers)
        return status;
    struct error error;
    const struct target *target = find_target(name, &error);
    AUTO_FREE char *workspace = target && given_workspace ? layers_workspace(given_workspace, &error) : NULL;
    if (!target || (given_workspace && !workspace))
        return report(&error, EXIT_USAGE);
    AUTO_POLICY policy = {0};
    policy_from_json(layers, &policy);
    CLEANUP(translation_free) struct translation translation = {.policy = &policy, .workspace = workspace};
    list_shares(&translation);
    target->translate(&translation);
    fputs(buffer_text(&translation.form), stdout);
    for (size_t i = 0; i < translation.gaps.count; i++)
        say("not enforced by %s: %s", name, translation.gaps.items[i]);
    return 0;
}

const struct command command_policy_translate = {
    "policy translate", "FILE [FILE]... --to bwrap|docker|claude-code|kubernetes [--workspace DIR]",
    "Print a policy in another enforcer's form, and say what that does not enforce", translate};
