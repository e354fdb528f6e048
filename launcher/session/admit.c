#include "base/path.h"
#include "base/text.h"
#include "launcher/session/session.h"
#include "launcher/trust/signature.h"
#include "launcher/trust/trust.h"

static bool is_authorised(const struct session *session, struct error *error)
{
    const struct launch *launch = session->launch;
    if (!launch->hash && !launch->root_key)
        return trust_check(session->manifest, launch->manifest, error);
    if (launch->hash && !manifest_expect(session->manifest, launch->hash, error))
        return fail_within(error, "%s", launch->manifest);
    return !launch->root_key || signature_check(session->manifest, launch->manifest, launch->root_key, error);
}

static bool check_workspace(const char *workspace, struct error *error)
{
    AUTO_FREE char *home = path_of_home();
    AUTO_FREE char *real_home = realpath(home, NULL);
    if (!path_is_folder(workspace))
        return fail(error, "the workspace %s is not a folder", workspace);
    if (text_equal(workspace, "/") || (real_home && path_within(real_home, workspace)))
        return fail(error, "the workspace %s holds your home: start in a project's folder, or give --workspace",
                    workspace);
    if (text_equal(workspace, "/tmp") || path_within(workspace, "/proc") || path_within("/dev/shm", workspace))
        return fail(error, "the workspace cannot be %s, which each sandbox has its own copy of", workspace);
    return true;
}

bool admit_session(struct session *session, struct error *error)
{
    const struct launch *launch = session->launch;
    if (!(session->manifest = manifest_load(launch->manifest, NULL, error)) || !is_authorised(session, error))
        return false;
    session->info.manifest_path = realpath(launch->manifest, NULL);
    const char *workspace = launch->workspace ? launch->workspace : ".";
    if (!(session->info.workspace = realpath(workspace, NULL)))
        return fail_errno(error, "cannot use the workspace %s", workspace);
    return check_workspace(session->info.workspace, error);
}
