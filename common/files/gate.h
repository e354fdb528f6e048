/* Every change to the workspace by the routes, the FUSE view or `changes apply` is decided and made here. */
#pragma once

#include "base/refusal.h"
#include "files/beneath.h"
#include "files/content.h"
#include "manifest/paths.h"

#define EXEC_BITS (S_IXUSR | S_IXGRP | S_IXOTH)

struct gate {
    int root;
    const char *root_path; /* as symlinks name it */
    struct path_rules rules;
    struct filter *filter;
    int64_t created;      /* names made, less names removed: what max_files limits */
    int own_marks, spans; /* in a session, as in own.h; else 0 */
    dev_t covers;         /* in a session, the device of the covers of hidden files */
    bool judges_git;      /* the caller decides what may be written in git's folders */
    const json_t *agent;  /* optional: see fs/answers.h */
    bool is_added;        /* `root` is an added folder, and not the workspace */
};

/* For this folder. A refusal with this errno; `rule` is NULL if no rule caused it. Always false. */
PRINTF_LIKE(5)
bool gate_refuse(struct refusal *refusal, int code, const char *rule, const char *path, const char *format, ...);
/* For this folder. Whether `append_only` lets a file go, or be replaced by `draft` unless that is -1. */
MUST_CHECK bool gate_allows_loss(const struct gate *gate, const char *path, const struct place *place, int draft,
                                 struct refusal *refusal);

/* Records a change as the session's own, while it is made. Take it once gate_find has allowed the change. */
struct gate_claim {
    const struct gate *gate;
    struct timespec began;
    uint64_t number; /* see struct span */
    char *path;      /* NULL unless `hide` names it */
};
struct gate_claim gate_claim(const struct gate *gate, const char *path);
void claim_settle(struct gate_claim *claim);
#define AUTO_CLAIM(name, gate, path)                                                                                   \
    CLEANUP(claim_settle) __attribute__((unused)) struct gate_claim name = gate_claim(gate, path)

/* A failure with this errno, or with the present one, that no rule caused. Always false. */
bool refusal_from_code(struct refusal *refusal, int code, const char *path);
bool refusal_from_errno(struct refusal *refusal, const char *path);

/* Judges a path alone. `type` is the S_IFMT of what the caller will put there, or 0. */
MUST_CHECK bool gate_admit(const struct gate *gate, const char *path, mode_t type, bool writes,
                           struct refusal *refusal);
/* The same, and finds its place. */
MUST_CHECK bool gate_find(const struct gate *gate, const char *path, bool writes, mode_t type, struct place *place,
                          struct refusal *refusal);
/* gate_find for reading, which also finds the comment that covers a file hidden by default. */
MUST_CHECK bool gate_find_shown(const struct gate *gate, const char *path, struct place *place,
                                struct refusal *refusal);
/* Follows the symlinks in a path while they stay inside, the last one only if asked. NULL on failure. */
char *gate_resolve(const struct gate *gate, const char *path, bool follow_last, struct refusal *refusal);

/* The first judges by max_bytes alone, and the second by max_file_mb too. */
MUST_CHECK bool gate_allows_bytes(const struct gate *gate, const char *path, int64_t bytes, struct refusal *refusal);
MUST_CHECK bool gate_allows_size(const struct gate *gate, const char *path, int64_t bytes, struct refusal *refusal);
MUST_CHECK bool gate_allows_another(const struct gate *gate, const char *path, struct refusal *refusal);
MUST_CHECK bool gate_allows_mode(const struct gate *gate, const char *path, mode_t before, mode_t wanted,
                                 struct refusal *refusal);
/* The permissions that a regular file gets. `before` is 0 for a new one. */
mode_t gate_mode(const struct gate *gate, mode_t before, mode_t wanted);
/* Judges a range of content, or with `end` 0 all of it, that is meant for `path`. */
MUST_CHECK bool gate_allows_content(const struct gate *gate, const char *path, int fd, off_t start, off_t end,
                                    struct known *known, struct refusal *refusal);

struct change {
    const char *path;
    int draft;
    mode_t mode;         /* 0 keeps that of the present file */
    struct known *known; /* optional: the file's earlier versions; the present one always counts */
    bool durable;
};

/* Judges the draft, restores its placeholders, and makes it the file. On failure the old file is untouched. */
MUST_CHECK bool gate_write(struct gate *gate, const struct change *change, struct refusal *refusal);
/* Makes an empty file (S_IFREG), a folder (S_IFDIR) or a symlink to `target` (S_IFLNK). The name must be free. */
MUST_CHECK bool gate_make(struct gate *gate, const char *path, mode_t mode, const char *target,
                          struct refusal *refusal);
/* Makes the folder and its missing parents, durably. */
MUST_CHECK bool gate_make_folders(struct gate *gate, const char *path, struct refusal *refusal);
/* Removes a file, a symlink or an empty folder. */
MUST_CHECK bool gate_remove(struct gate *gate, const char *path, struct refusal *refusal);
/* `flags` is 0 or RENAME_NOREPLACE. A folder moves only if all that is in it may. */
MUST_CHECK bool gate_rename(struct gate *gate, const char *from, const char *to, unsigned flags,
                            struct refusal *refusal);
MUST_CHECK bool gate_link(struct gate *gate, const char *from, const char *to, struct refusal *refusal);
/* Writes to disk the folder that holds `path`. */
MUST_CHECK bool gate_sync(const struct gate *gate, const char *path, struct refusal *refusal);
