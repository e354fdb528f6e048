/* An index is visited whole or not at all, and each entry's object name comes from the input. */
#include "survey/git.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

struct input {
    const uint8_t *data;
    size_t size, entries;
};

static void check_entry(void *context, const struct git_entry *entry, size_t hash_size)
{
    struct input *input = context;
    require(memmem(input->data, input->size, entry->object, hash_size));
    require(strlen(entry->path) < 4096 && entry->stage <= 3);
    input->entries++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size, 0};
    FILE *index = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!index)
        return 0;
    char shared[GIT_SHARED_NAME_SIZE];
    bool parsed = git_index_parse(index, check_entry, &input, shared);
    bool is_deleted[100];
    git_index_deletions(index, 20, is_deleted, sizeof is_deleted);
    fclose(index);
    require(!strchr(shared, '/'));
    require(input.entries == (parsed ? (size_t)data[8] << 24 | data[9] << 16 | data[10] << 8 | data[11] : 0));
    return 0;
}
