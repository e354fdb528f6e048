#pragma once

#include "confine/account.h"

/*
 * A detached overlay on `lower`, which is attached; or -1. It writes to upper-NAME and work-NAME in `folder`.
 * A volatile one never waits for the disk.
 */
int overlay_mount(const char *folder, const char *name, int lower, const struct account *account, bool is_volatile,
                  struct error *error);
