/*
 * Whether a command may run, with which environment, and how it is shown. All pure.
 *
 * The environment is the caller's, less what the agent's file sets or withholds and the app's endpoints, proxy and CA.
 * It gets HOME, USER, SHELL, SHARNESS_AI_PROFILE, the hashes, and the profile's proxy and `env`. PATH is the folders
 * that the caller added, then the launch's and the profile's. An approved command gets almost none of the caller's,
 * since BASH_ENV or PATH would change what its text means, and a umask of at least 022.
 */
#pragma once

#include "bash/invocation.h"
#include "bash/server/service.h"

/* The profile in which the invocation may run, or NULL. */
struct profile *admission_decide(const struct service *service, const struct invocation *invocation,
                                 struct refusal *refusal);
/* Turns the caller's environment into the command's. */
void admission_environment(const struct service *service, const struct profile *profile, struct list *environment);

/* The whole command, as one would type it. The caller frees it. */
char *command_whole_text(const struct invocation *invocation);
/* The same, but of `bash -l -c SCRIPT` only the script, with a last GUEST_RUN and its quotes taken off. */
char *command_text(const struct invocation *invocation);
bool command_names_git(const char *text);
/*
 * The command that an agent with "wraps_commands" has wrapped in its script, or NULL if the text is no such script. The
 * caller frees it. What comes before it is the first *preamble_length bytes; what follows only records the working
 * folder.
 */
char *command_unwrap(const char *text, size_t *preamble_length);
/*
 * Appends what a failed command's text or last output names and may have lacked: a path, >PATH that it could not write,
 * a program, or a $VARIABLE. The launcher can tell which of those exist outside.
 */
void command_missed(const char *text, bool is_output, const char *workspace, struct list *words);
