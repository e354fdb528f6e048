/*
 * Identity files, held as a JSON object from file name to text: "ca.pem", "<role>.pem", "<role>.key", "filter.key"
 * (64 hex digits), "intercept.pem" and "intercept.key".
 */
#pragma once

#include "tls/certificate.h"

enum { SESSION_ID_SIZE = 17, FILTER_KEY_BYTES = 32 };

void identity_new_session(char session[SESSION_ID_SIZE]);
/* Every file for a manifest's roles, with a new filter key. The CA's key is gone when this returns. NULL on failure. */
json_t *identity_issue(const struct manifest *manifest, const char *session, long seconds, struct error *error);
json_t *identity_issue_by(const struct credential *authority, const struct manifest *manifest, const char *session,
                          long seconds, struct error *error);
/* Appends the names of the files that a role gets. */
void identity_list_files(enum role_id role, struct list *names);
/* Only the files that one role may hold. */
json_t *identity_select(const json_t *files, enum role_id role);
/* One role's files from a folder, or from "fd:N" as identity_pack wrote it. NULL on failure. */
json_t *identity_load(const char *source, enum role_id role, struct error *error);
/* A sealed anonymous file that holds the files; -1 on failure. */
int identity_pack(const json_t *files, struct error *error);
json_t *identity_unpack(int fd, struct error *error);
MUST_CHECK bool identity_filter_key(const json_t *files, unsigned char key[FILTER_KEY_BYTES], struct error *error);
/* Overwrites the texts and releases the object. Accepts NULL. */
void identity_wipe(json_t *files);

static inline void release_identity(json_t **files)
{
    identity_wipe(*files);
}
#define AUTO_IDENTITY CLEANUP(release_identity) json_t
