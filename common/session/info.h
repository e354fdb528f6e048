/* The description of a session, which the launcher gives to each of its programs. It owns its texts. */
#pragma once

#include "confine/account.h"
#include "manifest/paths.h"
#include "session/setup.h"

/* The mounts that one kind of guest takes the workspace and its outside git folder from. */
struct guest_mount {
    char *source, *git_source;
    char *direct_source; /* optional: where `source` is the FUSE view, a read-only mount that is faster to read */
};

/* What sharness.workspace has made. It is all empty where --best-effort has to do without namespaces. */
struct session_mounts {
    struct guest_mount commands, app;
    char *git_folder;                  /* if it lies outside the workspace */
    char *pins, *git_config, *objects; /* what every guest's view also needs; see workspace/covers.h */
    char *git_pointer, *own_git_name;  /* a `.git` file above the workspace, if there is one, and where it leads */
    char *own_marks;                   /* see files/own.h */
    char *homes;                       /* under --stage, the folder that stands for the state folder's homes/ */
    struct list caches;                /* the overlays that lie beside `pins`; see setup_cache_name */
    struct path_lists additions;       /* to the manifest's lists, from the survey */
    bool has_fuse, is_subfolder;       /* the second: of a repository that lies above it */
};

/* Paths are absolute and free of symlinks. A role on its own fills in what its flags tell; the rest stays empty. */
struct session_info {
    bool has_launcher, is_staged, records_undo;
    uint32_t number; /* of an added folder, from 1; else 0 */
    char *workspace, *state, *manifest_path;
    char *folder;         /* the session's own; the app's /tmp is its "tmp" */
    char *trust;          /* net's interception certificate, as PEM */
    bool has_stores;      /* the folder holds those of session/stores.h */
    struct list hidden;   /* host paths that no sandbox may see */
    struct list writable; /* what any guest can write, or could earlier in the session, as its policy says it */
    struct account guest; /* of the app and the commands */
    struct session_setup setup;
    struct session_mounts mounts;

    /* The folders of --add-dir. Each has only a workspace, a state, mounts, descriptors, a number and its flags. */
    struct session_info *added;
    size_t added_count;
    char *review_flags; /* see session_review_flags */

    /* For some programs each. A descriptor is inherited under its number, and 0 stands for none. */
    uint32_t values;    /* sharness.workspace and the roles that filter: see filter/table.h */
    struct list passed; /* bash: the person's variables that some profile passes, as NAME=VALUE */
    struct list links;  /* bash: for each profile, the number of its spawner's end of link.h's socket */
    bool narrows;       /* bash --views: a rule is being taken back, which no command must be able to hinder */
    uint32_t lifeline;  /* bash: see struct workspace */
    uint32_t fuse;      /* fs: the FUSE device */
};

/* A sealed file that holds it, or -1. */
int session_info_seal(const struct session_info *info, struct error *error);
/* Reads such a file. `info` starts zeroed, and is to be freed after a failure too. */
MUST_CHECK bool session_info_read(int fd, struct session_info *info, struct error *error);
void session_info_free(struct session_info *info);
/* Appends a numbered, empty folder to `added`, which may move. */
struct session_info *session_info_add(struct session_info *info);
/* With 0 `info` itself, and else the added folder of that number. */
const struct session_info *session_workspace(const struct session_info *info, size_t number);
/* Where sandboxes see a folder's own copy of what they have at `path` for the workspace. The caller frees it. */
char *session_place(const struct session_info *workspace, const char *path);
/* What `changes` and `undo` need in order to find a folder, each flag after a space. */
const char *session_review_flags(const struct session_info *workspace);
void session_info_add_writable(struct session_info *info, const struct manifest *manifest);
/* The host folder of a guest's home, such as "app"; NULL without a state folder. The caller frees it. */
char *session_home(const struct session_info *info, const char *name);
/* The mounts of a profile that has `unhide`, from those of the others. The caller frees both texts. */
struct guest_mount guest_mount_of_profile(const struct guest_mount *commands, const char *profile);

#define AUTO_SESSION_INFO CLEANUP(session_info_free) struct session_info
