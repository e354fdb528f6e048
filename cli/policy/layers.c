#include "cli/policy/layers.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

const char *layers_path(const char *operand)
{
    return text_equal(operand, "-") ? "fd:0" : operand;
}

json_t *layers_load(const struct list *paths, bool *unreadable, struct error *error)
{
    if (paths->count > LIMIT_POLICY_LAYERS) {
        error_set(error, "at most %d policies can be layered", LIMIT_POLICY_LAYERS);
        return NULL;
    }
    AUTO(json_t) *layers = must(json_array());
    for (size_t i = 0; i < paths->count; i++) {
        json_t *layer = policy_load(layers_path(paths->items[i]), unreadable, error);
        if (!layer || paths->count == 1)
            return layer;
        json_array_append_new(layers, layer);
    }
    return TAKE(layers);
}

json_t *layers_from_arguments(int argc, char **argv, const struct flag *flags, int *status)
{
    struct error error;
    AUTO_LIST paths = {0};
    bool bad_usage = true;
    json_t *layers = NULL;
    if (options_parse(argc, argv, flags, &paths, false, &error) && (paths.count || fail(&error, "name a policy file")))
        layers = layers_load(&paths, &bad_usage, &error);
    *status = layers ? 0 : report(&error, bad_usage ? EXIT_USAGE : EXIT_CHECK_FAILED);
    return layers;
}

char *layers_workspace(const char *given, struct error *error)
{
    AUTO_FREE char *workspace = realpath(given, NULL);
    AUTO_FREE char *named_home = path_of_home();
    AUTO_FREE char *home = realpath(named_home, NULL);
    if (!workspace)
        error_set_errno(error, "the workspace %s cannot be opened", given);
    else if (!path_is_folder(workspace))
        error_set(error, "the workspace %s is not a folder", given);
    else if (path_within(home ? home : "/", workspace))
        error_set(error, "the workspace %s holds your whole home: choose a project's folder", workspace);
    else
        return TAKE(workspace);
    return NULL;
}
