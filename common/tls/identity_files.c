/* Reads identity files, and packs them for another process. */
#include "tls/identity.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <sodium.h>

void identity_list_files(enum role_id role, struct list *names)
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

json_t *identity_load(const char *source, enum role_id role, struct error *error)
{
    if (text_starts(source, "fd:")) {
        AUTO_CLOSE int packed = file_open(source, error);
        return packed < 0 ? NULL : identity_unpack(packed, error);
    }
    AUTO_IDENTITY *files = json_object();
    AUTO_LIST names = {0};
    identity_list_files(role, &names);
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
