#include "tls/identity.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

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
    return credential_issue(NULL, &(struct certificate_request){.common_name = name, .seconds = seconds}, authority,
                            error);
}

json_t *identity_issue(const struct manifest *manifest, const char *session, long seconds, struct error *error)
{
    AUTO_IDENTITY *files = json_object();
    AUTO_CREDENTIAL authority = {0};
    if (!issue_authority("session", session, seconds, &authority, error))
        return NULL;
    credential_export(&authority, "ca", false, files);
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        AUTO_CREDENTIAL issued = {0};
        if (role != ROLE_LAUNCHER && !manifest->has[role])
            continue;
        if (!credential_issue_role(&authority, session, role, manifest->hash, seconds, &issued, error))
            return NULL;
        credential_export(&issued, role_name(role), true, files);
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

static void list_files(enum role_id role, struct list *names)
{
    list_add(names, "ca.pem");
    list_printf(names, "%s.pem", role_name(role));
    list_printf(names, "%s.key", role_name(role));
    if (role > ROLE_KMS)
        list_add(names, "filter.key");
    if (role == ROLE_NET) {
        list_add(names, "intercept.pem");
        list_add(names, "intercept.key");
    }
}

json_t *identity_select(const json_t *files, enum role_id role)
{
    AUTO_LIST names = {0};
    list_files(role, &names);
    json_t *selected = json_object();
    for (size_t i = 0; i < names.count; i++)
        json_object_set_new(selected, names.items[i], json_copy(json_object_get(files, names.items[i])));
    return selected;
}

json_t *identity_load(const char *source, enum role_id role, struct error *error)
{
    if (text_starts(source, "fd:")) {
        AUTO_WIPED packed = {0};
        return file_read(source, LIMIT_PEM_BYTES, &packed, error) ? document_parse(packed.data, packed.length, error)
                                                                  : NULL;
    }
    AUTO_IDENTITY *files = json_object();
    AUTO_LIST names = {0};
    list_files(role, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(source, names.items[i]);
        AUTO_WIPED text = {0};
        if (!file_read(path, LIMIT_PEM_BYTES, &text, error))
            return NULL;
        json_object_set_new(files, names.items[i], json_bytes(buffer_text(&text), text.length));
    }
    return TAKE(files);
}

int identity_pack(const json_t *files, struct error *error)
{
    size_t length = json_dumpb(files, NULL, 0, JSON_COMPACT);
    AUTO_FREE char *text = allocate(length);
    int fd = fd_from_memory(text, json_dumpb(files, text, length, JSON_COMPACT), error);
    sodium_memzero(text, length);
    return fd;
}

bool identity_filter_key(const json_t *files, unsigned char key[FILTER_KEY_BYTES], struct error *error)
{
    const char *text = member_text(files, "filter.key");
    size_t length = 0;
    if (!text || sodium_hex2bin(key, FILTER_KEY_BYTES, text, strlen(text), " \r\n", &length, NULL) < 0 ||
        length != FILTER_KEY_BYTES)
        return fail(error, "filter.key must hold %d hex digits", 2 * FILTER_KEY_BYTES);
    return true;
}

void identity_wipe(json_t *files)
{
    const char *name;
    json_t *text;
    json_object_foreach (files, name, text)
        sodium_memzero((char *)json_string_value(text), json_string_length(text));
    json_decref(files);
}
