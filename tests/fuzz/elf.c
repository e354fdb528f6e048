/* Whatever a program's file holds, its needs stay within their limits, and each text comes from the file. */
#include "base/file.h"
#include "launcher/session/needs.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_texts(const struct list *texts, size_t most, const uint8_t *data, size_t size)
{
    require(texts->count <= most);
    for (size_t i = 0; i < texts->count; i++)
        require(strlen(texts->items[i]) < PATH_MAX && memmem(data, size, texts->items[i], strlen(texts->items[i])));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO_CLOSE int file = fd_from_memory(data, size, &error);
    require(file >= 0);
    CLEANUP(needs_free) struct needs needs = {0};
    needs_parse(file, &needs);
    check_texts(&needs.libraries, LIMIT_NEEDED_LIBRARIES + 1, data, size);
    check_texts(&needs.folders, LIMIT_LIBRARY_FOLDERS + 1, data, size);
    check_texts(&needs.shebang, size, data, size);
    require(needs_is_elf(file) ? !needs.shebang.count : !needs.loader && !needs.libraries.count);
    return 0;
}
