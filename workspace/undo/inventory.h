/*
 * A text for each of a workspace's files. It has the file format of disk.h's maps, and keeps that form in memory, so
 * that a file costs no allocation. A zeroed one is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sodium.h>
#include <stdint.h>

struct inventory {
    struct buffer file;
    uint32_t *slots; /* where in `file` a path starts, by its hash; or 0 */
    size_t slot_count, count;
    unsigned char key[crypto_shorthash_KEYBYTES]; /* since a session chooses the paths */
};

/* A file that is missing or has another format leaves it empty. */
void inventory_load(struct inventory *inventory, const char *path);
/* It fails with EFBIG if something was set beyond a buffer's limit. */
MUST_CHECK bool inventory_save(const struct inventory *inventory, const char *path);
void inventory_free(struct inventory *inventory);
#define AUTO_INVENTORY CLEANUP(inventory_free) struct inventory

/* Ends the life of all that the two functions below have returned. */
void inventory_set(struct inventory *inventory, const char *path, const char *text);
/* NULL if it has none. */
const char *inventory_get(const struct inventory *inventory, const char *path);
/* The path that was set after `path`, which is NULL or the last result. NULL at the end. */
const char *inventory_next(const struct inventory *inventory, const char *path);
/* For a result of inventory_next. */
const char *inventory_text(const char *path);
