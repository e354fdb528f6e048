#include "cli/deploy/private.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "pki/folder.h"
#include "tls/mutual.h"

#include <string.h>
#include <sys/stat.h>

#define IDENTITY_SECONDS (30L * 24 * 3600)

bool deploy_may_replace(const char *path, const char *marked, struct error *error)
{
    struct stat status;
    AUTO_BUFFER text = {0};
    if (lstat(path, &status) < 0 ||
        (file_read(marked, LIMIT_BUFFER_BYTES, &text, error) && text_starts(buffer_text(&text), DEPLOY_MARK)))
        return true;
    return fail(error, "%s was not written by `deploy`, so it stays as it is: choose another --out", path);
}

static bool make_folder(const char *path, mode_t mode, struct error *error)
{
    return folder_make(path, mode, error) && (chmod(path, mode) == 0 || fail_errno(error, "cannot change %s", path));
}

/* Fails unless every role would start with its files. */
static bool load_all(const struct manifest *manifest, const char *folder, json_t *files[ROLE_COUNT], bool *is_due,
                     struct error *error)
{
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        if (role != ROLE_LAUNCHER && !manifest->has[role])
            continue;
        identity_wipe(files[role]);
        files[role] = identity_load(folder, role, error);
        struct mutual *trial = files[role] ? mutual_new(manifest, role, files[role], error) : NULL;
        if (!trial)
            return false;
        *is_due |= mutual_is_due(trial);
        mutual_free(trial);
    }
    /* Commands trust net's certificates through this one. */
    if (files[ROLE_BASH] && files[ROLE_NET])
        json_object_set_new(files[ROLE_BASH], "intercept.pem",
                            json_copy(json_object_get(files[ROLE_NET], "intercept.pem")));
    return true;
}

bool private_make(const char *out, struct error *error)
{
    AUTO_FREE char *private = path_join(out, "private");
    AUTO_FREE char *ignore = path_join(private, ".gitignore");
    static const char everything[] = DEPLOY_MARK ".\n*\n";
    return deploy_may_replace(private, ignore, error) && make_folder(private, 0700, error) &&
           file_replace(ignore, everything, strlen(everything), 0644, error);
}

bool private_prepare(const struct manifest *manifest, const char *out, json_t *files[ROLE_COUNT], struct error *error)
{
    AUTO_FREE char *folder = path_join(out, "private/identity");
    if (!private_make(out, error))
        return false;
    bool is_due = false;
    if (load_all(manifest, folder, files, &is_due, error) && !is_due)
        return true;
    if (is_due)
        say("the certificates expire soon, so they are renewed");
    /* Nobody asked for this renewal, so the former certificates work for as long as they would have. */
    struct pki_terms terms = {IDENTITY_SECONDS, .overlap_seconds = IDENTITY_SECONDS};
    return pki_write_folder(manifest, folder, terms, error) && load_all(manifest, folder, files, &is_due, error);
}

static bool share(const char *out, const char *name, json_t *files, struct error *error)
{
    AUTO_FREE char *folder = text_format("%s/private/%s", out, name);
    if (!make_folder(folder, 0755, error))
        return false;
    const char *file;
    json_t *text;
    json_object_foreach (files, file, text) {
        AUTO_FREE char *path = path_join(folder, file);
        if (!file_replace(path, json_string_value(text), json_string_length(text), 0644, error))
            return false;
    }
    return true;
}

bool private_share(const struct manifest *manifest, const char *out, json_t *const files[ROLE_COUNT],
                   struct error *error)
{
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++)
        if (files[role] && !share(out, role_name(role), files[role], error))
            return false;
    AUTO(json_t) *trust = json_pack("{s:O*}", "ca.pem", json_object_get(files[ROLE_NET], "intercept.pem"));
    AUTO_FREE char *path = path_join(out, "private/manifest.json");
    AUTO_BUFFER canonical = {0};
    return share(out, "trust", trust, error) && share(out, "secrets", NULL, error) &&
           document_canonical(manifest->json, &canonical, error) &&
           file_replace(path, canonical.data, canonical.length, 0644, error);
}
