/* The hash by which a tool's definition is pinned. */
#pragma once

#include "json/document.h"
#include "json/outline.h"

/*
 * The SHA-256 of the definition in a policy's canonical form, with numbers as they were written. Its `cache_control`
 * and `defer_loading` are left out: a client moves them about, and the model reads neither.
 */
void tool_hash(const struct outline *outline, const struct node *tool, char hash[HASH_SIZE]);
