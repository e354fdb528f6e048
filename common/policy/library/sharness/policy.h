/*
 * libsharness-policy: reads, hashes and composes SHarness policies (version 0). It enforces nothing.
 * Build with `pkg-config --cflags --libs sharness-policy`.
 *
 * A policy never changes, so threads may share one. Running out of memory aborts the process.
 */
#ifndef SHARNESS_POLICY_H
#define SHARNESS_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARNESS_HASH_SIZE 72 /* "sha256:", 64 hex digits and a NUL */
#define SHARNESS_NO_CAP (-1)

struct sharness_policy;

enum sharness_access { SHARNESS_READ = 1, SHARNESS_WRITE = 2, SHARNESS_EXEC = 3 };

/* NULL if it is refused. Then *problems (optional) lists every problem, one a line; release it with free(). */
struct sharness_policy *sharness_policy_parse(const char *text, size_t length, char **problems);
/* What both allow, hashed as the list of all their layers. NULL if that would be more than 64. */
struct sharness_policy *sharness_policy_intersect(const struct sharness_policy *first,
                                                  const struct sharness_policy *second);
/* Accepts NULL. */
void sharness_policy_free(struct sharness_policy *policy);

/* These strings live as long as the policy. */
const char *sharness_policy_id(const struct sharness_policy *policy);
const char *sharness_policy_hash(const struct sharness_policy *policy);
const char *sharness_policy_canonical(const struct sharness_policy *policy);

/* By name alone: no symlink is followed, and a path that is not absolute and normalised is not allowed. */
bool sharness_policy_allows_path(const struct sharness_policy *policy, enum sharness_access access, const char *path);
bool sharness_policy_allows_port(const struct sharness_policy *policy, unsigned port);
/* Each is SHARNESS_NO_CAP where the policy sets none. */
int64_t sharness_policy_max_memory_mb(const struct sharness_policy *policy);
int64_t sharness_policy_max_pids(const struct sharness_policy *policy);

/* The hash of any JSON document that has a canonical form, such as a manifest. *problem is as above. */
bool sharness_document_hash(const char *text, size_t length, char hash[SHARNESS_HASH_SIZE], char **problem);

#ifdef __cplusplus
}
#endif

#endif
