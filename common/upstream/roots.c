#include "upstream/roots.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/err.h>
#include <openssl/pem.h>

/* Most entries of SYSTEM_ROOTS are links into these, which saves a mount for each. */
static const char *const link_targets[] = {"/usr/share/ca-certificates", "/usr/local/share/ca-certificates"};

DEFINE_AUTO(DIR, closedir)
DEFINE_AUTO(X509_STORE_CTX, X509_STORE_CTX_free)

static bool add_file(X509_STORE *store, const char *path, struct error *error)
{
    AUTO_BUFFER pem = {0};
    if (!file_read(path, LIMIT_PEM_BYTES, &pem, error))
        return fail_within(error, "ca_file");
    AUTO(BIO) *input = must(BIO_new_mem_buf(buffer_text(&pem), (int)pem.length));
    size_t count = 0;
    for (X509 *certificate; (certificate = PEM_read_bio_X509_AUX(input, NULL, NULL, "")); X509_free(certificate))
        count += X509_STORE_add_cert(store, certificate) == 1;
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    if (!reached_end)
        return fail(error, "ca_file: certificate %zu of %s is damaged", count + 1, path);
    return count || fail(error, "ca_file: %s holds no certificate in PEM (-----BEGIN CERTIFICATE-----)", path);
}

/* As realpath, in three system calls where that takes ten: there are hundreds of roots. */
static char *follow(const char *link)
{
    AUTO_CLOSE int file = open(link, O_PATH | O_CLOEXEC);
    return fd_path(file);
}

/* Each file is shown alone, since the folder that it lies in may hold anything. */
static void show_link_targets(const char *folder, struct view *view)
{
    AUTO(DIR) *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (fnmatch(ROOTS_HASHED_NAME, entry->d_name, 0) != 0)
            continue;
        AUTO_FREE char *link = path_join(folder, entry->d_name);
        AUTO_FREE char *real = follow(link);
        struct error error;
        if (real && !view_granted_rights(view, real) && !view_grant(view, link, RIGHT_READ, &error))
            say("a root is left out, since %s", error.text);
    }
}

static bool add_folder(X509_STORE *store, const char *path, struct view *view, struct error *error)
{
    AUTO_FREE char *folder = realpath(path, NULL);
    if (folder && !X509_STORE_load_path(store, folder))
        return tls_fail(error, folder);
    if (!folder)
        return true;
    if (!view_grant(view, folder, RIGHT_READ, error))
        return false;
    show_link_targets(folder, view);
    return true;
}

bool roots_prepare(struct roots *roots, const char *ca_file, struct view *view, struct error *error)
{
    roots->store = must(X509_STORE_new());
    /* As curl does: a company's intermediate certificate may be the anchor. */
    X509_STORE_set_flags(roots->store, X509_V_FLAG_PARTIAL_CHAIN);
    for (size_t i = 0; i < COUNT(link_targets); i++)
        if (!view_grant(view, link_targets[i], RIGHT_READ, error))
            return false;
    AUTO_LIST folders = {0};
    list_add(&folders, SYSTEM_ROOTS);
    if (getenv("SSL_CERT_DIR"))
        list_split(&folders, getenv("SSL_CERT_DIR"), ':');
    for (size_t i = 0; i < folders.count; i++)
        if (!add_folder(roots->store, folders.items[i], view, error))
            return false;
    const char *bundle = getenv("SSL_CERT_FILE");
    roots->bundle = bundle ? realpath(bundle, NULL) : NULL;
    roots->system_bundle = realpath(SYSTEM_BUNDLE, NULL);
    return (!roots->system_bundle || view_grant(view, roots->system_bundle, RIGHT_READ, error)) &&
           (!roots->bundle || view_grant(view, roots->bundle, RIGHT_READ, error)) &&
           (!ca_file || add_file(roots->store, ca_file, error));
}

/* Reading the whole bundle takes longer than a launch, so it waits for a host that the other roots do not vouch for. */
static int verify(X509_STORE_CTX *chain, void *context)
{
    struct roots *roots = context;
    AUTO(X509_STORE_CTX) *trial = roots->system_bundle ? must(X509_STORE_CTX_new()) : NULL;
    if (trial &&
        X509_STORE_CTX_init(trial, roots->store, X509_STORE_CTX_get0_cert(chain),
                            X509_STORE_CTX_get0_untrusted(chain)) &&
        X509_verify_cert(trial) <= 0) {
        AUTO_FREE char *bundle = TAKE(roots->system_bundle);
        if (!X509_STORE_load_file(roots->store, bundle))
            say("cannot read certificates from %s", bundle);
        ERR_clear_error();
    }
    return X509_verify_cert(chain);
}

bool roots_apply(struct roots *roots, SSL_CTX *context)
{
    AUTO_FREE char *bundle = TAKE(roots->bundle);
    if (bundle && !X509_STORE_load_file(roots->store, bundle)) {
        ERR_clear_error();
        say("SSL_CERT_FILE is ignored: cannot read certificates from %s", bundle);
    }
    SSL_CTX_set_cert_verify_callback(context, verify, roots);
    return SSL_CTX_set1_verify_cert_store(context, roots->store);
}

void roots_free(struct roots *roots)
{
    X509_STORE_free(roots->store);
    free(roots->bundle);
    free(roots->system_bundle);
}
