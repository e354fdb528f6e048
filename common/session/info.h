/* The description of a session, which the launcher gives to each of its programs. It owns its texts. */
#pragma once

#include "confine/account.h"
#include "manifest/paths.h"
#include "session/setup.h"

/* The mounts that one kind of guest takes the workspace and its outside git folder from. */
struct guest_mount {
    char *source, *git_source;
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
    bool has_fuse;
};

/* Paths are absolute and free of symlinks. A role on its own fills in what its flags tell; the rest stays empty. */
struct session_info {
    bool has_launcher, is_staged, records_undo;
    char *workspace, *state, *manifest_path;
    char *folder;         /* the session's own; the app's /tmp is its "tmp" */
    char *trust;          /* net's interception certificate, as PEM */
    struct list hidden;   /* host paths that no sandbox may see */
    struct list writable; /* what any guest can write, or could earlier in the session, as its policy says it */
    struct account guest; /* of the app and the commands */
    struct session_setup setup;
    struct session_mounts mounts;

    /* For one role each. A descriptor is inherited under its number, and 0 stands for none. */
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
void session_info_add_writable(struct session_info *info, const struct manifest *manifest);
/* The host folder of a guest's home, such as "app"; NULL without a state folder. The caller frees it. */
char *session_home(const struct session_info *info, const char *name);
/* The mounts of a profile that has `unhide`, from those of the others. The caller frees both texts. */
struct guest_mount guest_mount_of_profile(const struct guest_mount *commands, const char *profile);

#define AUTO_SESSION_INFO CLEANUP(session_info_free) struct session_info
