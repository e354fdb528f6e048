/* Apart from role.c, so that a role with no rule to amend does not link the editor. */
#include "manifest/amendment.h"
#include "role/role.h"

bool role_amend(struct role *role, const json_t *amendment, struct error *error)
{
    const struct manifest *amended = amendment_apply(role->manifest, amendment, error);
    if (!amended)
        return false;
    manifest_release(role->manifest);
    role->manifest = amended;
    return true;
}
