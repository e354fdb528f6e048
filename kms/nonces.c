#include "kms/nonces.h"

#include "base/memory.h"
#include "keys/unwrap.h"

enum nonce_state nonces_use(struct nonces *nonces, const char *nonce, json_int_t now)
{
    /* A timestamp may be a window ahead when it is first seen, and then passes for two. */
    if (!nonces->recent || now - nonces->since > 2 * UNWRAP_WINDOW_SECONDS) {
        json_decref(nonces->older);
        *nonces = (struct nonces){must(json_object()), nonces->recent, now};
    }
    if (json_object_get(nonces->recent, nonce) || json_object_get(nonces->older, nonce))
        return NONCE_USED;
    if (json_object_size(nonces->recent) >= LIMIT_NONCES || json_object_set_new(nonces->recent, nonce, json_null()) < 0)
        return NONCE_NO_ROOM;
    return NONCE_NEW;
}

void nonces_free(struct nonces *nonces)
{
    json_decref(TAKE(nonces->recent));
    json_decref(TAKE(nonces->older));
}
