/* Changing a manifest file: the edits are made on a copy, which is checked before it replaces the file. */
#pragma once

#include "cli/manifest/file.h"

/* A role's section of a manifest that is being edited, or NULL if it has none. */
json_t *edit_section(json_t *manifest, enum role_id role, struct error *error);
/* The object under `key`, which is made if it is missing. */
json_t *edit_object(json_t *object, const char *key);
/* Adds `value` (taken over) to the list under `key`, unless it is there. */
void edit_add(json_t *object, const char *key, json_t *value);
void edit_add_texts(json_t *object, const char *key, const struct list *texts);

typedef bool manifest_editor(json_t *manifest, void *context, struct error *error);
/*
 * Loads the file under a lock, edits it, and saves it if anything changed. Says the changes, and prints the hash.
 * With `trust`, a manifest that was trusted stays so. Returns the exit status.
 */
int edit_file(struct manifest_file *file, manifest_editor *editor, void *context, bool trust);
