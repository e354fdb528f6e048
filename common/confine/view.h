/* The file view: the plan of all that exists inside a sandbox, and with which rights. */
#pragma once

#include "confine/account.h"
#include "policy/policy.h"

#include <time.h>

enum {
    RIGHT_READ = 1 << 0,
    RIGHT_WRITE = 1 << 1,
    RIGHT_EXEC = 1 << 2,
    RIGHT_CONNECT = 1 << 3, /* to the Unix sockets beneath it */
    RIGHT_DEVICE = 1 << 4,
};

/* Of two entries with one path, the later kind lies on top. */
enum view_kind {
    VIEW_LINK,     /* a symlink to `source`, unless the name is taken */
    VIEW_BENEATH,  /* the FUSE view `source`, under a read-only grant; see launcher/foreground/writes.h */
    VIEW_GRANT,    /* a host path, which also has the rights of the grants above it */
    VIEW_PRIVATE,  /* `source`, a path that belongs to this sandbox; mount points may be made in it */
    VIEW_OWNED,    /* the host's file `source`, shown as the sandbox's own: for an ordinary user, a copy */
    VIEW_TMPFS,    /* an empty folder in memory */
    VIEW_MIRROR,   /* the folder `source`, which stands in for the host's and for all entries beneath it */
    VIEW_FILE,     /* a file that holds the text `source`; with RIGHT_WRITE, the sandbox may rewrite it */
    VIEW_READONLY, /* whatever is there cannot be changed or renamed away */
    VIEW_HIDDEN,   /* whatever is there looks empty, and cannot be renamed away */
};

struct view_entry {
    enum view_kind kind;
    char *path, *source;
    unsigned rights;
    const struct view_entry *parent; /* set by view_settle: the mount that this entry lies in */
    int fd;                          /* set when the view is built: what Landlock's rule is attached to */
};

struct builder;

/* A zeroed view is empty. /proc and the basic devices are in every view without being listed. */
struct view {
    struct view_entry *entries;
    size_t count;
    /* Borrowed and optional: what /work stands for, and the mount to take it from if not the folder itself. */
    const char *workspace, *workspace_source;
    const char *home; /* borrowed and optional: where a guest's private home lies */
    bool (*place_in_home)(struct builder *, const struct view_entry *); /* set with it, so that no role links that */
    struct list folders, folder_sources;                                /* see view_add_folder */
    const struct list *writable; /* borrowed and optional: the `write` paths of other sandboxes */
    bool omits_refused;          /* a path that is refused is reported and left out, and the rest is granted */
};

void view_add(struct view *view, enum view_kind kind, const char *path, const char *source, unsigned rights);
/* Before any grant: a folder that is taken from `source`, and that view_grant_policy gives the workspace's rights. */
void view_add_folder(struct view *view, const char *path, const char *source);
/* The workspace or such a folder, if one holds the path; or NULL. `source` (optional) becomes its mount, or NULL. */
const char *view_folder_of(const struct view *view, const char *path, const char **source);
/*
 * Shows a host path at its own place, with the symlinks that lead to it. A missing one is skipped. Refused: a
 * writable path that resolves elsewhere, a path in the workspace that resolves outside it, and one that a symlink in a
 * writable folder leads out of that folder, unless the view has its target anyway.
 */
MUST_CHECK bool view_grant(struct view *view, const char *path, unsigned rights, struct error *error);
/* Grants a policy's three lists, with /work as the workspace. `except` (optional) names paths to leave out. */
MUST_CHECK bool view_grant_policy(struct view *view, const struct policy *policy, const struct list *except,
                                  struct error *error);
/* A policy's path as the host has it. `workspace` is optional. The caller frees it. */
char *view_host_path(const char *workspace, const char *listed);
/* What name lookups need on the host's network, whatever the policy lists. */
enum { VIEW_RESOLVER_FILES = 5 };
static const char *const view_resolver_files[VIEW_RESOLVER_FILES] = {
    "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf"};
MUST_CHECK bool view_grant_resolver(struct view *view, struct error *error);
/* Appends the state and config folders, which no sandbox may see. */
void view_list_own_folders(struct list *hidden);
/* Hides those paths, and makes `manifest` (optional) and SHarness's programs unwritable. */
void view_guard(struct view *view, const struct list *hidden, const char *manifest);
/*
 * Shows one file as readable and executable, and never as writable, whatever is granted above it. It is left out
 * unless it still resolves to `checked`: another session may be changing a symlink on the way.
 */
void view_grant_program(struct view *view, const char *path, const char *checked);
/* Grants a folder child by child, which leaves room for the sandbox's own folders beside them. */
void view_grant_children(struct view *view, const char *folder, unsigned rights, const struct list *except);
/* Adds the symlinks that lead to a host path, and grants nothing. */
void view_add_way(struct view *view, const char *path);
/* Where a path leads by the view's own symlinks. The caller frees it. */
char *view_follow(const struct view *view, const char *path);
/* What the grants so far give a path. */
unsigned view_granted_rights(const struct view *view, const char *path);
/* Of a view that was built at `time`: whether the host has since removed or replaced a granted path. */
bool view_is_stale(const struct view *view, struct timespec time);
/* The rights that a grant gives a path beneath it. */
unsigned view_handed_down(const struct view *view, const struct view_entry *grant, const char *path);
/* Whether some entry has all of `rights`. Call view_settle first. */
bool view_has_rights(const struct view *view, unsigned rights);
void view_free(struct view *view);

/* For sandbox.c. Sorts the entries, spreads rights downwards and drops what has no effect. */
void view_settle(struct view *view);
/* For sandbox.c. In a fresh mount and pid namespace: builds the view and makes it the root. */
MUST_CHECK bool view_enter(struct view *view, const struct account *account, struct error *error);
/* For `place_in_home`: clears what a sandbox has left in the entry's way, and keeps that way from being moved. */
MUST_CHECK bool view_place_in_home(struct builder *builder, const struct view_entry *entry);
