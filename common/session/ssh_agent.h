/* As much of the SSH agent protocol as signing a git commit takes. */
#pragma once

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/list.h"

#define LIMIT_SSH_AGENT_BYTES (256 * KIB) /* one message, as in OpenSSH */

enum { SSH_AGENT_FAILURE = 5, SSH_AGENT_LIST = 11, SSH_AGENT_KEYS = 12, SSH_AGENT_SIGN = 13, SSH_AGENT_SIGNED = 14 };

/* One message, without its length. `seconds` is for the whole of it, and -1 waits for ever. */
MUST_CHECK bool ssh_agent_receive(int socket, int seconds, struct buffer *message);
MUST_CHECK bool ssh_agent_send(int socket, const struct buffer *message);
/* Keys are public ones, in base64. */
MUST_CHECK bool ssh_key_decode(const char *key, struct buffer *blob);
/* The answer to SSH_AGENT_LIST. */
void ssh_agent_list(const struct list *keys, struct buffer *answer);
/* Whether the message asks one of the keys for a signature in git's namespace, which no login accepts. */
bool ssh_agent_signs_for_git(const char *message, size_t length, const struct list *keys);
