#include "workspace/undo/inventory.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "workspace/disk.h"

#include <string.h>

enum { FIRST_SLOTS = 256, GROWTH = 4, USUAL_ENTRY_BYTES = 128 };

_Static_assert(LIMIT_BUFFER_BYTES <= UINT32_MAX, "a slot holds a place in a buffer");

/* The path's own, or the free one that it would take. */
static uint32_t *find_slot(const struct inventory *inventory, const char *path)
{
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)path, strlen(path), inventory->key);
    for (;; hash++) {
        uint32_t *slot = &inventory->slots[hash & (inventory->slot_count - 1)];
        if (!*slot || strcmp(inventory->file.data + *slot, path) == 0)
            return slot;
    }
}

static void make_room(struct inventory *inventory, size_t count)
{
    size_t former_count = inventory->slot_count;
    if (2 * count < former_count)
        return;
    AUTO_FREE uint32_t *former = inventory->slots;
    while (2 * count >= inventory->slot_count)
        inventory->slot_count = inventory->slot_count ? GROWTH * inventory->slot_count : FIRST_SLOTS;
    inventory->slots = allocate(inventory->slot_count * sizeof *former);
    crypto_shorthash_keygen(inventory->key);
    for (size_t i = 0; i < former_count; i++)
        if (former[i])
            *find_slot(inventory, inventory->file.data + former[i]) = former[i];
}

static void enter(struct inventory *inventory, const char *path)
{
    make_room(inventory, inventory->count);
    uint32_t *slot = find_slot(inventory, path);
    inventory->count += !*slot;
    *slot = (uint32_t)(path - inventory->file.data);
}

const char *inventory_text(const char *path)
{
    return path + strlen(path) + 1;
}

/* It also meets the entries that a later one has replaced. */
static const char *step(const struct buffer *file, const char *path)
{
    if (!file->length)
        return NULL;
    const char *end = file->data + file->length;
    const char *next = path ? inventory_text(inventory_text(path)) : file->data + sizeof MAP_FORMAT;
    return next < end && inventory_text(next) < end ? next : NULL;
}

void inventory_load(struct inventory *inventory, const char *path)
{
    struct buffer *file = &inventory->file;
    if (!disk_read(path, LIMIT_BUFFER_BYTES, file) || !text_equal(buffer_text(file), MAP_FORMAT))
        buffer_free(file);
    make_room(inventory, file->length / USUAL_ENTRY_BYTES);
    for (const char *entry = NULL; (entry = step(file, entry));)
        enter(inventory, entry);
}

bool inventory_save(const struct inventory *inventory, const char *path)
{
    const struct buffer *file = &inventory->file;
    errno = EFBIG;
    return !file->overflowed && disk_write(path, buffer_text(file), file->length, 0600);
}

void inventory_free(struct inventory *inventory)
{
    buffer_free(&inventory->file);
    free(inventory->slots);
    *inventory = (struct inventory){0};
}

void inventory_set(struct inventory *inventory, const char *path, const char *text)
{
    struct buffer *file = &inventory->file;
    if (!file->length)
        buffer_append(file, MAP_FORMAT, sizeof MAP_FORMAT);
    size_t start = file->length;
    if (buffer_append(file, path, strlen(path) + 1) && buffer_append(file, text, strlen(text) + 1))
        enter(inventory, file->data + start);
}

const char *inventory_get(const struct inventory *inventory, const char *path)
{
    uint32_t start = inventory->count ? *find_slot(inventory, path) : 0;
    return start ? inventory_text(inventory->file.data + start) : NULL;
}

const char *inventory_next(const struct inventory *inventory, const char *path)
{
    do
        path = step(&inventory->file, path);
    while (path && inventory->file.data + *find_slot(inventory, path) != path);
    return path;
}
