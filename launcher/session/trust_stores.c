#include "launcher/session/trust_stores.h"

#include "base/bounds.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "session/stores.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/conf.h>
#include <openssl/err.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

EMBEDDED(node_trust_so);

DEFINE_AUTO(DIR, closedir)

static bool put_folder(int folder, const char *name)
{
    return mkdirat(folder, name, 0755) == 0 && fchmodat(folder, name, 0755, 0) == 0;
}

static bool put_file(int folder, const char *name, const struct buffer *content, mode_t mode)
{
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return file >= 0 && fchmod(file, mode) == 0 && fd_write_all(file, content->data, content->length);
}

/* Only the person can enter the session's folder, and a guest may have any uid. */
static bool put_nss_copies(int folder, const struct manifest *manifest, const struct buffer *store)
{
    for (size_t i = 0; i <= manifest->bash.profiles.count; i++) {
        AUTO_FREE char *guest = setup_guest_name(i ? &manifest->bash.profiles.items[i - 1] : NULL);
        AUTO_FREE char *name = text_format(STORES_NSS, guest);
        if (!put_file(folder, name, store, 0666))
            return false;
    }
    return true;
}

/* Each of the host's entries that has not been replaced: a link as it is, and anything else as a link to it. */
static bool mirror_system(int links)
{
    AUTO(DIR) *listing = opendir(STORES_SYSTEM);
    for (const struct dirent *child; listing && (child = readdir(listing));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(listing), child->d_name, target, sizeof target - 1) < 0)
            snprintf(target, sizeof target, STORES_MIRRORED "/%s", child->d_name);
        if (symlinkat(target, links, child->d_name) < 0 && errno != EEXIST)
            return false;
    }
    return true;
}

/* OpenSSL finds a root in a folder by its subject's hash. */
static bool put_links(int folder, unsigned long subject_hash)
{
    AUTO_FREE char *hashed = text_format("%08lx.0", subject_hash);
    AUTO_CLOSE int links = put_folder(folder, STORES_LINKS) ? openat(folder, STORES_LINKS, O_PATH | O_CLOEXEC) : -1;
    return links >= 0 && symlinkat(GUEST_TRUST, links, hashed) == 0 &&
           symlinkat(STORES_INSIDE "/" STORES_BUNDLE, links, STORES_BUNDLE) == 0 &&
           symlinkat(STORES_INSIDE "/java", links, "java") == 0 && mirror_system(links);
}

/* Repeats the host's own settings for Node. True if they choose its providers. */
static bool append_node_settings(struct buffer *config)
{
    CONF *host = must(NCONF_new(NULL));
    const char *name = NCONF_load(host, STORES_OPENSSL, NULL) > 0 ? NCONF_get_string(host, NULL, "nodejs_conf") : NULL;
    STACK_OF(CONF_VALUE) *settings = name ? NCONF_get_section(host, name) : NULL;
    bool has_providers = false;
    for (int i = 0; i < sk_CONF_VALUE_num(settings); i++) {
        const CONF_VALUE *setting = sk_CONF_VALUE_value(settings, i);
        buffer_printf(config, "%s = %s\n", setting->name, setting->value);
        has_providers |= text_starts(setting->name, "providers");
    }
    NCONF_free(host);
    ERR_clear_error();
    return has_providers;
}

/* Only Node reads nodejs_conf. */
static bool put_node_files(int folder)
{
    AUTO_BUFFER config = {0};
    struct error ignored;
    if (!file_read(STORES_OPENSSL, MIB, &config, &ignored))
        return true;
    buffer_append_text(&config, "\n[default]\nnodejs_conf = sharness_node\n[sharness_node]\n");
    bool has_providers = append_node_settings(&config);
    buffer_printf(&config,
                  "providers.sharness = sharness_providers\n[sharness_providers]\n%ssharness = sharness_trust\n"
                  "[sharness_default]\nactivate = 1\n"
                  "[sharness_trust]\nmodule = " STORES_NODE_INSIDE "\nsoft_load = 1\nactivate = 1\n",
                  has_providers ? "" : "default = sharness_default\n");
    const struct buffer library = {(char *)embedded_node_trust_so, embedded_node_trust_so_size};
    return put_file(folder, STORES_CONFIG, &config, 0444) && put_file(folder, STORES_NODE, &library, 0555);
}

bool stores_compose(const char *trust, struct stores *stores, struct error *error)
{
    AUTO_CREDENTIAL authority = {0};
    buffer_append_text(&stores->bundle, trust);
    if (access(STORES_SYSTEM "/" STORES_BUNDLE, R_OK) == 0 &&
        !file_read(STORES_SYSTEM "/" STORES_BUNDLE, 16 * MIB, &stores->bundle, error))
        return false;
    if (!credential_parse(trust, NULL, &authority, error))
        return false;
    stores->subject_hash = X509_subject_name_hash(authority.certificate);
    return store_for_java(stores->bundle.data, &stores->java, error) &&
           store_for_nss(authority.certificate, &stores->nss, error);
}

/* Hundreds of links take long to make and remove on a disk. Only the session's own namespace may get a mount. */
static bool put_top(int folder, const struct session_info *info)
{
    AUTO_FREE char *top = path_join(info->folder, STORES_FOLDER);
    return put_folder(folder, STORES_FOLDER) &&
           (!info->mounts.commands.source || mount("none", top, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") == 0);
}

bool stores_install(const struct stores *stores, struct session_info *info, const struct manifest *manifest,
                    struct error *error)
{
    AUTO_CLOSE int folder = open(info->folder, O_PATH | O_CLOEXEC);
    bool has_files = put_top(folder, info) && put_folder(folder, STORES_CERTS) &&
                     put_folder(folder, STORES_CERTS "/java") && put_file(folder, STORES_JAVA, &stores->java, 0444) &&
                     put_file(folder, STORES_CERTS "/" STORES_BUNDLE, &stores->bundle, 0444) &&
                     put_nss_copies(folder, manifest, &stores->nss) && put_node_files(folder);
    info->has_stores = has_files && put_links(folder, stores->subject_hash);
    return info->has_stores || fail_errno(error, "cannot make the sandboxes' CA stores in %s", info->folder);
}

void stores_detach(const struct session_info *info)
{
    AUTO_FREE char *top = path_join(info->folder, STORES_FOLDER);
    umount2(top, MNT_DETACH | UMOUNT_NOFOLLOW);
}

void stores_free(struct stores *stores)
{
    buffer_free(&stores->bundle);
    buffer_free(&stores->java);
    buffer_free(&stores->nss);
}
