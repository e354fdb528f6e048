/* The questions of manifest.h that span sections. */
#include "base/text.h"
#include "manifest/manifest.h"

const struct profile_rules *manifest_profile(const struct manifest *manifest, const char *name)
{
    const struct bash_rules *bash = &manifest->bash;
    for (size_t i = 0; i < bash->profiles.count; i++)
        if (text_equal(bash->profiles.items[i].name, name ? name : bash->default_profile))
            return &bash->profiles.items[i];
    return NULL;
}

const struct secret_rules *manifest_secret(const struct manifest *manifest, const char *name, bool is_vault)
{
    const struct secret_rules *rows = is_vault ? manifest->kms.vaults.items : manifest->kms.secrets.items;
    size_t count = is_vault ? manifest->kms.vaults.count : manifest->kms.secrets.count;
    for (size_t i = 0; i < count; i++)
        if (text_equal(rows[i].name, name))
            return &rows[i];
    return NULL;
}

bool manifest_reaches_net(const struct manifest *manifest, const struct profile_rules *profile)
{
    if (!profile)
        return manifest_allows(manifest, ROLE_APP, ROLE_NET);
    return profile->net && manifest_allows(manifest, ROLE_BASH, ROLE_NET);
}

enum app_mount manifest_app_mount(const struct manifest *manifest)
{
    if (!manifest->has[ROLE_FS])
        return MOUNT_BIND;
    if (manifest->fs.mount == MOUNT_FUSE && !manifest_allows(manifest, ROLE_APP, ROLE_FS))
        return MOUNT_READONLY;
    return manifest->fs.mount;
}
