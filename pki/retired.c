#include "pki/retired.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

char *retired_path(const char *folder, const char *id)
{
    return text_format("%s/retired/%s.pem", folder, id);
}

static bool keep(const char *folder, const struct credential *role, struct error *error)
{
    char id[CERTIFICATE_ID_SIZE];
    certificate_id(role->certificate, id);
    AUTO_FREE char *path = retired_path(folder, id);
    AUTO_FREE char *parent = path_parent(path);
    /* Written anew, since the file that it came from could hold a key as well. */
    AUTO(json_t) *exported = json_object();
    credential_export(role, "role", false, exported);
    const json_t *text = json_object_get(exported, "role.pem");
    return folder_make(parent, 0700, error) &&
           file_replace(path, json_string_value(text), json_string_length(text), 0644, error);
}

bool retired_keep(const char *folder, const json_t *files, struct error *error)
{
    for (enum role_id role = ROLE_LAUNCHER + 1; role < ROLE_COUNT; role++) {
        AUTO_FREE char *name = text_format("%s.pem", role_name(role));
        AUTO_CREDENTIAL old = {0};
        struct error ignored;
        if (credential_parse(member_text(files, name), NULL, &old, &ignored) && !keep(folder, &old, error))
            return false;
    }
    return true;
}
