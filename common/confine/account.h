/* Who a confined process is on the host. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Only root can choose. For anyone else all three are the caller's own. */
struct account {
    uid_t uid;      /* also the group */
    uid_t file_uid; /* owns the files that the process makes */
    gid_t file_gid;
};

/* What a guest that root started sees as its own uid and gid. */
enum { GUEST_ID = 1000 };

/* Whether this process can take any uid: root, and not just uid 0 of a one-user namespace. */
bool account_is_root(void);
/* For root, a random number from a range that is not handed out to users or groups. */
struct account account_unused(void);
/* The account for work in a folder (optional): its owner, or account_unused() if that is root. */
struct account account_for_folder(const char *folder);

/* Root becomes the account, and keeps its capabilities until account_drop_capabilities. */
MUST_CHECK bool account_become(const struct account *account, struct error *error);
/* Leaves only the capabilities in the mask `kept`, and sets no_new_privs. */
MUST_CHECK bool account_drop_capabilities(uint64_t kept, struct error *error);
/* In a user namespace that the caller has just entered: maps its former ids, and no others. */
MUST_CHECK bool account_map(uid_t outer_uid, gid_t outer_gid, uid_t inner_uid, gid_t inner_gid, struct error *error);
/* The same for the process whose folder in /proc is given. Sets errno. */
MUST_CHECK bool account_write_maps(const char *process, uid_t outer_uid, gid_t outer_gid, uid_t inner_uid,
                                   gid_t inner_gid);
/* Root only. Makes a detached mount show the files of its owner as the account's, and the reverse. Sets errno. */
MUST_CHECK bool account_idmap(const struct account *account, int tree);

/* The end of a message about a refused namespace. */
#define NAMESPACE_REMEDY "`sharness-ai doctor` says how to allow them"
