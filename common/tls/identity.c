#include "tls/identity.h"

#include "base/bounds.h"
#include "base/file.h"

#include <sodium.h>

json_t *identity_unpack(int fd, struct error *error)
{
    AUTO_WIPED packed = {0};
    return fd_read_all(fd, LIMIT_PEM_BYTES, &packed, error) ? document_parse(packed.data, packed.length, error) : NULL;
}

void identity_wipe(json_t *files)
{
    const char *name;
    json_t *text;
    json_object_foreach (files, name, text)
        sodium_memzero((char *)json_string_value(text), json_string_length(text));
    json_decref(files);
}
