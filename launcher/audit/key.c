#include "launcher/audit/key.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define PUBLIC_PREFIX "ed25519:"
#define SEED_PREFIX "sharness-audit-seed-1:"

/* A prefix and hex digits, with the byte-order mark and white space that an editor may have added. */
static bool parse_key(const char *text, const char *prefix, unsigned char *bytes, size_t size)
{
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, " \t\r\n");
    if (!text_starts(text, prefix))
        return false;
    text += strlen(prefix);
    size_t got;
    return sodium_hex2bin(bytes, size, text, strlen(text), " \t\r\n", &got, NULL) == 0 && got == size;
}

void audit_key_format(const struct audit_public_key *public, char text[AUDIT_KEY_TEXT_SIZE])
{
    size_t prefix = (size_t)snprintf(text, AUDIT_KEY_TEXT_SIZE, PUBLIC_PREFIX);
    sodium_bin2hex(text + prefix, AUDIT_KEY_TEXT_SIZE - prefix, public->bytes, sizeof public->bytes);
}

static bool make_seed(const char *path, struct error *error)
{
    size_t prefix = strlen(SEED_PREFIX), digits = (size_t)2 * crypto_sign_SEEDBYTES;
    AUTO_SECRET *seed = secret_new(crypto_sign_SEEDBYTES);
    AUTO_SECRET *text = secret_new(prefix + digits + 1);
    char *line = (char *)secret_bytes(text);
    randombytes_buf(secret_bytes(seed), secret_length(seed));
    snprintf(line, prefix + 1, SEED_PREFIX);
    sodium_bin2hex(line + prefix, digits + 1, secret_bytes(seed), secret_length(seed));
    line[prefix + digits] = '\n';
    return file_replace(path, line, secret_length(text), 0600, error);
}

static struct secret *load_key(const char *path, struct audit_public_key *public, struct error *error)
{
    AUTO_CLOSE int fd = file_open(path, error);
    AUTO_SECRET *text = fd < 0 ? NULL : secret_read(fd, error);
    if (!text)
        return NULL;
    AUTO_SECRET *seed = secret_new(crypto_sign_SEEDBYTES);
    if (!parse_key((const char *)secret_bytes(text), SEED_PREFIX, secret_bytes(seed), secret_length(seed)))
        return error_set(error, "%s is not an audit key of format 1: restore it, or move it away for a new one", path),
               NULL;
    struct secret *key = secret_new(crypto_sign_SECRETKEYBYTES);
    crypto_sign_seed_keypair(public->bytes, secret_bytes(key), secret_bytes(seed));
    return key;
}

static bool publish(const char *path, const struct audit_public_key *public, struct error *error)
{
    char text[AUDIT_KEY_TEXT_SIZE];
    audit_key_format(public, text);
    AUTO_FREE char *line = text_format("%s\n", text);
    return file_replace(path, line, strlen(line), 0644, error);
}

struct secret *audit_key_open_in(const char *config, struct audit_public_key *public, struct error *error)
{
    /* Two first sessions that start together must agree on one key. */
    AUTO_CLOSE int lock = open(config, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_set_errno(error, "cannot lock %s", config), NULL;
    AUTO_FREE char *seed_path = path_join(config, "audit.key");
    AUTO_FREE char *public_path = path_join(config, "audit.pub");
    bool fresh = access(seed_path, F_OK) < 0;
    AUTO_SECRET *key = !fresh || make_seed(seed_path, error) ? load_key(seed_path, public, error) : NULL;
    if (!key || ((fresh || access(public_path, F_OK) < 0) && !publish(public_path, public, error)))
        return NULL;
    return TAKE(key);
}

struct secret *audit_key_open(struct audit_public_key *public, struct error *error)
{
    AUTO_FREE char *config = path_of_config();
    if (!folder_make(config, 0700, error))
        return error_prefix(error, "the audit key needs a config folder (XDG_CONFIG_HOME chooses it)"), NULL;
    return audit_key_open_in(config, public, error);
}

bool audit_key_public(const char *given, struct audit_public_key *public, struct error *error)
{
    AUTO_FREE char *config = path_of_config();
    AUTO_FREE char *own = path_join(config, "audit.pub");
    AUTO_BUFFER text = {0};
    if (given && text_starts(given, PUBLIC_PREFIX))
        buffer_append_text(&text, given);
    else if (!file_read(given ? given : own, KIB, &text, error))
        return given ? false : fail_within(error, "you have no audit key yet, so give the signer's with --key");
    return parse_key(buffer_text(&text), PUBLIC_PREFIX, public->bytes, sizeof public->bytes) ||
           fail(error, "%s is not a public audit key: that is '" PUBLIC_PREFIX "' and 64 hex digits",
                given ? given : own);
}
