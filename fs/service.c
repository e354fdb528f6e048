#include "fs/service.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "files/own.h"
#include "fs/fuse_server.h"
#include "survey/survey.h"

#include <fcntl.h>

json_t *fs_details(const char *op, const char *path, const char *to)
{
    return must(json_pack("{s:s, s:o, s:o*}", "op", op, "path", json_text(path), "to", to ? json_text(to) : NULL));
}

void fs_audit_allow(const char *op, const char *path, const char *to)
{
    audit_allow("file", fs_details(op, path, to));
}

struct refusal fs_complete(const struct refusal *refusal, const char *path)
{
    struct refusal complete = *refusal;
    if (!refusal->rule)
        complete.rule = "files";
    if (text_equal(refusal->rule, "allow_secrets"))
        refusal_suggest_flag(&complete, "--secrets-in", path);
    return complete;
}

void fs_audit_refuse(const char *op, const char *path, const char *to, const struct refusal *refusal)
{
    struct refusal complete = fs_complete(refusal, to ? to : path);
    audit_refuse("file", &complete, fs_details(op, path, to));
}

/* In a session sharness.workspace has looked through the workspace already. */
static bool prepare(struct role *role, struct error *error)
{
    struct fs_service *service = role->context;
    const struct session_info *session = &role->session;
    if (!role->workspace)
        return fail(error, "--workspace is required");
    if (session->has_launcher) {
        role->sandbox.account.file_uid = session->guest.file_uid;
        role->sandbox.account.file_gid = session->guest.file_gid;
    } else {
        role->sandbox.account = account_for_folder(role->workspace);
    }
    if (session->mounts.commands.source) {
        path_rules_load(role->manifest, &service->gate.rules);
        path_lists_extend(&service->gate.rules.lists, &session->mounts.additions);
        view_add(&role->sandbox.view, VIEW_PRIVATE, OWN_MARKS, session->mounts.own_marks, RIGHT_READ | RIGHT_WRITE);
        struct stat cover;
        service->gate.covers = stat(session->mounts.git_config, &cover) == 0 ? cover.st_dev : 0;
        return true;
    }
    AUTO_CLOSE int root = open(role->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno(error, "cannot use the workspace %s", role->workspace);
    const struct survey_options options = {role->manifest, {{role->workspace}, {root, -1}}, .hidden = &session->hidden};
    return survey_once(&options, &service->gate.rules, error);
}

static bool start(struct role *role, struct error *error)
{
    struct fs_service *service = role->context;
    if (!role_start_filter(role, error))
        return false;
    /* The kernel has applied the app's own mask. */
    umask(0);
    service->gate.filter = role->filter;
    service->gate.root_path = role->workspace;
    if ((service->gate.root = open(role->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "fs's policy must let it read and write /work: cannot open %s", role->workspace);
    if (role->session.mounts.own_marks && (service->gate.own_marks = open(OWN_MARKS, O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot open " OWN_MARKS);
    if (role->session.mounts.own_marks && role->session.records_undo &&
        (service->gate.spans = own_open_spans(service->gate.own_marks, path_name(role->session.folder))) < 0)
        return fail_errno(error, "cannot write in the state folder");
    int device = (int)role->session.fuse;
    return !device || (service->fuse = fuse_server_start(&service->gate, device, role->loop, error));
}

static void stop(struct role *role)
{
    struct fs_service *service = role->context;
    fuse_server_stop(service->fuse);
    fd_close(&service->gate.root);
    path_rules_free(&service->gate.rules);
    filter_free(role->filter);
}

const struct role_definition fs_definition = {.id = ROLE_FS,
                                              .manifest_shape = &shape_manifest,
                                              .routes = fs_routes,
                                              .prepare = prepare,
                                              .start = start,
                                              .stop = stop};
