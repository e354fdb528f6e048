#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "launcher/session/state.h"
#include "workspace/record.h"
#include "workspace/store.h"

void request_for_changes_free(struct request_for_changes *request)
{
    free(request->state);
    free(request->workspace);
    free(request->store);
    list_free(&request->operands);
    list_free(&request->overwrite);
    list_free(&request->paths);
    json_decref(request->listed);
}

/* A state folder that --state names may serve several workspaces. */
static bool choose_workspace(struct request_for_changes *request, const char *given, struct error *error)
{
    AUTO_FREE char *here = realpath(given ? given : ".", NULL);
    AUTO_FREE char *about = path_join(request->state, "stage/about");
    AUTO_LIST known = {0};
    AUTO_LIST staged = {0};
    store_list_workspaces(request->state, &known);
    request->has_stage = stage_exists(request->state);
    if (request->has_stage && record_load(about, &staged, error) && staged.count) {
        bool names_another = given && here && list_has(&known, here) && !text_equal(here, staged.items[0]);
        request->has_stage = !names_another;
        if (request->has_stage)
            return (request->workspace = text_copy(staged.items[0]));
    }
    if (here && list_has(&known, here))
        request->workspace = TAKE(here);
    else if (!given && known.count == 1)
        request->workspace = text_copy(known.items[0]);
    return request->workspace || given || !known.count ||
           fail(error, "%s serves %zu workspaces: name one with --workspace", request->state, known.count);
}

bool request_complete(struct request_for_changes *request, const char *state, const char *workspace,
                      struct error *error)
{
    AUTO_FREE char *located = state_locate(state, workspace, error);
    if (!located)
        return false;
    if (!(request->state = realpath(located, NULL)))
        request->state = TAKE(located);
    if (!choose_workspace(request, workspace, error))
        return false;
    if (!request->workspace)
        return true;
    if (!path_is_folder(request->store = store_path(request->state, request->workspace)))
        free(TAKE(request->store));
    for (size_t i = 0; i < request->operands.count; i++) {
        AUTO_FREE char *inside = path_follow(request->workspace, "", request->operands.items[i]);
        if (!inside || !*request->operands.items[i])
            return fail(error, "'%s' is no path in the workspace %s", request->operands.items[i], request->workspace);
        list_adopt(&request->paths, path_join(request->workspace, inside));
    }
    return true;
}
