/* Editing a manifest's JSON, and storing it. */
#pragma once

#include "manifest/manifest.h"

/* A role's section, or NULL if the manifest has none. */
json_t *edit_section(json_t *manifest, enum role_id role, struct error *error);
/* The object under `key`, which is made if it is missing. */
json_t *edit_object(json_t *object, const char *key);
/* Adds `value` (taken over) to the list under `key`, unless it is there. */
void edit_add(json_t *object, const char *key, json_t *value);
void edit_add_texts(json_t *object, const char *key, const struct list *texts);
/* Takes every copy of `value` out of a list (optional), and says whether there was one. */
bool edit_remove(json_t *array, const json_t *value);
bool array_holds(const json_t *array, const json_t *value);
/* Parses a data file that was compiled in. */
json_t *embedded_json(const char *text);
/* Where a member's value starts, or NULL: far cheaper than parsing it all. Each must start a line, after two spaces. */
const char *embedded_find(const char *text, const char *key);

/* The one layout: keys in their own order, and whatever fits on a line on one line. Ends with a newline. */
void manifest_format(const json_t *json, struct buffer *text);
/* Writes a valid manifest in that layout. An existing file keeps its mode, and a symlink stays one. */
MUST_CHECK bool manifest_save(const char *path, json_t *json, struct error *error);
/* A descriptor that keeps other editors out until it is closed. Without `waits`, -1 and EWOULDBLOCK if one is in. */
int manifest_lock(const char *path, bool waits);
