/* Issues a session's identities. */
#include "tls/identity.h"

#include "base/text.h"

#include <sodium.h>

static void random_hex(char *text, size_t size)
{
    unsigned char bytes[FILTER_KEY_BYTES];
    randombytes_buf(bytes, size / 2);
    sodium_bin2hex(text, size, bytes, size / 2);
}

void identity_new_session(char session[SESSION_ID_SIZE])
{
    random_hex(session, SESSION_ID_SIZE);
}

static bool issue_authority(const char *purpose, const char *session, long seconds, struct credential *authority,
                            struct error *error)
{
    AUTO_FREE char *name = text_format("SHarness %s CA %s", purpose, session);
    const struct certificate_request request = {.common_name = name, .seconds = seconds, .is_for_export = true};
    return credential_issue(NULL, &request, authority, error);
}

json_t *identity_issue(const struct manifest *manifest, const char *session, long seconds, struct error *error)
{
    AUTO_CREDENTIAL authority = {0};
    if (!issue_authority("session", session, seconds, &authority, error))
        return NULL;
    return identity_issue_by(&authority, manifest, session, seconds, error);
}

json_t *identity_issue_by(const struct credential *authority, const struct manifest *manifest, const char *session,
                          long seconds, struct error *error)
{
    AUTO_IDENTITY *files = json_object();
    credential_export(authority, "ca", false, files);
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        bool is_present = role == ROLE_LAUNCHER || manifest->has[role];
        if (is_present && !credential_export_role(authority, session, role, manifest->hash, seconds, files, error))
            return NULL;
    }
    AUTO_CREDENTIAL interception = {0};
    if (!issue_authority("interception", session, seconds, &interception, error))
        return NULL;
    credential_export(&interception, "intercept", true, files);
    char filter_key[2 * FILTER_KEY_BYTES + 1];
    random_hex(filter_key, sizeof filter_key);
    json_object_set_new(files, "filter.key", json_sprintf("%s\n", filter_key));
    return TAKE(files);
}
