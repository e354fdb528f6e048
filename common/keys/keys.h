/* How llm and net get a secret from kms: sealed to a one-time key, and kept in guarded memory for a bounded time. */
#pragma once

#include "base/secret.h"
#include "role/role.h"

struct keys;
struct key_wait;

/* A named secret, or a vault's key for one operation. */
struct key_name {
    const char *secret;
    const char *vault, *op;
};

/* Either `value` or `refusal`, borrowed for the call. The refusal has no rule: the caller knows which one asked. */
typedef void key_done(const struct secret *value, const struct refusal *refusal, void *context);

struct keys *keys_new(struct role *role);
/* Cancels every wait. Accepts NULL. */
void keys_free(struct keys *keys);
/* `done` is called once, from the event loop and never from this call, unless the wait is cancelled first. */
struct key_wait *keys_get(struct keys *keys, const struct key_name *name, key_done *done, void *context);
/* Accepts NULL. Not during or after `done`, which ends the wait by itself. */
void keys_cancel(struct key_wait *wait);
