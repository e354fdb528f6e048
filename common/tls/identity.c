#include "tls/identity.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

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
