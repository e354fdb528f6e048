/* Changing a manifest file: the edits are made on a copy, which is checked before it replaces the file. */
#pragma once

#include "cli/manifest/file.h"

typedef bool manifest_editor(json_t *manifest, void *context, struct error *error);
enum edit_trust { TRUST_UNTOUCHED, TRUST_KEPT, TRUST_KEPT_IF_ANY };
/*
 * Loads the file under a lock, edits it, and saves it if anything changed. Says the changes, and prints the hash.
 * TRUST_KEPT refuses a manifest that is not trusted. Returns the exit status.
 */
int edit_file(struct manifest_file *file, manifest_editor *editor, void *context, enum edit_trust trust);
