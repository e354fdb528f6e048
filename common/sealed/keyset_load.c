/* Reads the person's key files. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sealed/keyset.h"
#include "sealed/pasted.h"

#include <string.h>

#define LIMIT_FILE_BYTES (64 * KIB)

char *keyset_default_path(void)
{
    AUTO_FREE char *folder = path_of_config();
    return path_join(folder, "identity.key");
}

bool keyset_load_private(const char *path, struct keyset *keyset, struct error *error)
{
    AUTO_FREE char *chosen = path ? text_copy(path) : keyset_default_path();
    AUTO_CLOSE int fd = file_open(chosen, error);
    if (fd < 0)
        return fail(error, "%s; `sharness-ai keygen` makes an identity", error->text);
    AUTO_SECRET *text = secret_read(fd, error);
    return (text && keyset_import(secret_bytes(text), secret_length(text), keyset, error)) ||
           fail_within(error, "%s", chosen);
}

bool keyset_load_public(const char *path, struct keyset *keyset, struct error *error)
{
    AUTO_WIPED text = {0};
    if (!file_read(path, LIMIT_FILE_BYTES, &text, error))
        return false;
    if (strstr(buffer_text(&text), KEYSET_HEADING))
        return fail(error, "%s: is a private identity, and its public k1 line is needed: see the .k1 file beside it",
                    path);
    AUTO_FREE char *line = pasted_text(buffer_text(&text), text.length, error);
    return (line && keyset_parse(line, keyset, error)) || fail_within(error, "%s", path);
}
