/* Files by absolute path, reached through no symlink: a session may be changing every folder on the way. */
#pragma once

#include "base/buffer.h"
#include "files/beneath.h"
#include "json/document.h"

/* Each function sets errno. A `mode` holds the type too: a symlink's content is its target. */

MUST_CHECK bool disk_find(const char *path, struct place *place);
/* st_mode is 0 if nothing is there. */
struct stat disk_status(const char *path);
bool disk_has(const char *folder, const char *name);
/* A regular file, for reading; or -1. */
int disk_open(const char *path);
/* Appends the content of a regular file. */
MUST_CHECK bool disk_read(const char *path, size_t limit, struct buffer *content);
/* Visits all beneath a folder. The entries' paths are relative to it. False if some folder could not be listed. */
bool disk_walk(const char *path, bool (*visit)(void *context, const struct walk_entry *entry), void *context);
/* The sorted names in a folder. */
void disk_names(const char *path, struct list *names);

MUST_CHECK bool disk_make_folders(const char *path);
/* These three make missing folders, and replace what is there in one step. */
MUST_CHECK bool disk_write(const char *path, const void *data, size_t length, mode_t mode);
/* With `time` (optional) as its time of change. */
MUST_CHECK bool disk_install(const char *path, int source, mode_t mode, const struct timespec *time);
/* A file or a symlink, with its mode and time. */
MUST_CHECK bool disk_copy(const char *from, const char *to);
/* The same, or all the files and links in a folder. */
MUST_CHECK bool disk_copy_tree(const char *from, const char *to);
/* Removes a file or a whole tree. A missing one is fine. */
bool disk_remove(const char *path);
/* Removes the empty folders above a path, up to `top`, which stays. */
void disk_prune(const char *path, const char *top);

/* A text that names the file itself, whatever becomes of its name and content; NULL if nothing is there. */
char *disk_identity(const char *path);
/* Whether a stamp taken now would also show the very next change. */
bool disk_is_settled(const struct stat *status);
/* The SHA-256 of an open file as hex digits, or NULL. */
char *disk_digest(int fd);
/* The same for bytes. */
char *digest_of(const void *data, size_t length);

/* Maps and sets whose keys and texts may hold any byte but NUL. */
json_t *map_new(void);
void map_set(json_t *map, const char *key, const char *text); /* NULL removes the key */
/* Whether a path, or a folder above it, is a key. The set may be NULL. */
bool set_covers(const json_t *set, const char *path);
/* Appends the keys that `keys` lacks, and sorts them all. */
void map_keys(json_t *map, struct list *keys);
/* As a record (see record.h) of keys and texts in turn. A missing or damaged file gives an empty map. */
json_t *map_load(const char *path);
MUST_CHECK bool map_save(const char *path, json_t *map);
/* Whether two texts are equal, or both NULL. */
bool text_same(const char *left, const char *right);

/* A map's file starts with this, then has each key and text. Each ends with a NUL. */
#define MAP_FORMAT "1"
