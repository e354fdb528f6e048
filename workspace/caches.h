/* The person's package caches, each beneath an overlay of one guest's own, whose upper folder is in homes/caches. */
#pragma once

#include "session/info.h"
#include "workspace/covers.h"

/*
 * Mounts each in the scratch folder, and appends its name. One that cannot be mounted is left out, with a message.
 * What is written under --stage, or while another session runs, is dropped with the session's folder.
 */
void caches_mount(const struct session_info *session, const struct manifest *manifest, const struct covers *covers,
                  struct list *names);
