#include "net/inject.h"

#include "base/text.h"
#include "net/screen.h"
#include "session/guest.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

/* GitHub asks for this name with an app's token, and the other forges accept any. */
#define USUAL_USER "x-access-token"

static bool is_git(const char *target)
{
    AUTO_FREE char *path = text_slice(target, strcspn(target, "?"));
    return text_ends(path, "/info/refs") || text_ends(path, "/git-upload-pack") ||
           text_ends(path, "/git-receive-pack") || strstr(path, "/info/lfs/");
}

/* What goes before the secret: a name and a colon, or nothing if the secret is "user:password" already. */
static char *basic_start(const struct inject_rules *inject, const char *offered, const struct secret *secret)
{
    if (inject->user)
        return text_format("%s:", inject->user);
    if (memchr(secret_bytes(secret), ':', secret_length(secret)))
        return text_copy("");
    size_t length = offered ? strcspn(offered, ":") : 0;
    bool names_user = length && text_equal(offered + length, ":" GUEST_DUMMY_CREDENTIAL);
    return names_user ? text_slice(offered, length + 1) : text_copy(USUAL_USER ":");
}

static struct secret *basic_encode(const char *start, const struct secret *secret)
{
    AUTO_SECRET *plain = secret_new(strlen(start) + secret_length(secret));
    memcpy(stpcpy((char *)secret_bytes(plain), start), secret_bytes(secret), secret_length(secret));
    size_t size = sodium_base64_encoded_len(secret_length(plain), sodium_base64_VARIANT_ORIGINAL);
    struct secret *encoded = secret_new(size - 1);
    sodium_bin2base64((char *)secret_bytes(encoded), size, secret_bytes(plain), secret_length(plain),
                      sodium_base64_VARIANT_ORIGINAL);
    return encoded;
}

void injection_make(const struct inject_rules *inject, const char *target, const struct headers *headers,
                    const struct secret *secret, struct injection *injection)
{
    const char *header = inject->header, *prefix = inject->prefix;
    bool is_authorization = !header || strcasecmp(header, "Authorization") == 0;
    AUTO_FREE char *offered = basic_decode(headers_get(headers, "authorization"));
    injection->header = header ? header : "Authorization";
    if ((prefix && strcasecmp(prefix, "Basic ") == 0) || (is_authorization && (offered || is_git(target)))) {
        AUTO_FREE char *start = basic_start(inject, offered, secret);
        injection->prefix = "Basic ";
        injection->value = basic_encode(start, secret);
        return;
    }
    injection->prefix = prefix ? prefix : is_authorization ? "Bearer " : "";
    injection->value = secret_copy(secret_bytes(secret), secret_length(secret));
}

void injection_free(struct injection *injection)
{
    secret_free(TAKE(injection->value));
}
