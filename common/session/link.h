/*
 * The socket between the launcher and one profile's spawner. It carries descriptors, which TLS cannot, and passes
 * sharness.bash by, so that a role that has been taken over cannot widen what commands see.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

enum link_step {
    LINK_HELLO = 'h',  /* from the spawner, once, with the descriptors below */
    LINK_VIEW = 'v',   /* with a mount namespace: begins a view, in place of any that was begun before */
    LINK_ENTRY = 'e',  /* with what Landlock's rule for one entry of that view is attached to */
    LINK_COMMIT = 'c', /* later commands get that view */
    LINK_STALE = 's',  /* from the spawner: the host has replaced a granted file. One of the next two answers it. */
    LINK_FRESH = 'f',  /* after a LINK_COMMIT */
    LINK_KEEP = 'k',   /* no view could be built, so it is not to ask again */
};

/* The anchor is a socket, which leads to the profile's network namespace. */
enum { LINK_ANCHOR, LINK_USER_NAMESPACE, LINK_PID_NAMESPACE, LINK_HANDLES };

struct link_message {
    uint32_t step, kind, rights;
    char path[PATH_MAX];
};
