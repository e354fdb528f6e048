#include "base/file.h"
#include "base/text.h"
#include "kms/kms.h"

#include <string.h>

/* The message never repeats the source: a person may have put the secret itself there. */
static bool open_source(struct store *store, const char *argument, bool is_renewer, struct error *error)
{
    const char *source = strchrnul(argument, '=');
    if (!text_starts(source, "=file:") && !text_starts(source, "=fd:"))
        return fail(error, "--secret takes NAME=file:PATH");
    AUTO_FREE char *name = text_slice(argument, (size_t)(source - argument));
    struct slot *slot = store_find(store, name);
    if (!slot)
        return fail(error, "--secret %s: the manifest lists no such name in components.kms.secrets or vaults", name);
    int *fd = is_renewer ? &slot->renewer : &slot->source;
    if (*fd >= 0)
        return fail(error, "--secret %s is given twice", name);
    *fd = file_open(source + strlen(text_starts(source, "=file:") ? "=file:" : "="), error);
    return *fd >= 0 || fail_within(error, "--secret %s", name);
}

bool given_open(struct store *store, const struct list *arguments, bool are_renewers, struct error *error)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (!open_source(store, arguments->items[i], are_renewers, error))
            return false;
    return true;
}

bool given_take(struct role *role, const char *name, int fd, struct error *error)
{
    struct store *store = &((struct kms *)role->context)->store;
    struct slot *slot = store_find(store, name);
    uint32_t before = store->generation;
    if (!store_read(store, slot, fd, error))
        return false;
    if (store->generation != before)
        audit_note("secret", json_pack("{s:s, s:s}", "name", name, "memory", pages_kind(&slot->value)));
    return true;
}

bool given_read(struct role *role, struct error *error)
{
    struct store *store = &((struct kms *)role->context)->store;
    for (struct slot *slot = store->slots; slot < store->slots + store->count; slot++) {
        AUTO_CLOSE int fd = fd_take(&slot->source);
        if (fd >= 0 && !given_take(role, slot->name, fd, error))
            return fail_within(error, "--secret %s", slot->name);
        bool expires = !slot->is_vault && slot->rules->refresh_s != ABSENT;
        if (expires && slot->renewer >= 0)
            renewal_start(store, slot, role->loop, fd_take(&slot->renewer));
        else if (expires)
            say("the secret %s has refresh_s, and is not renewed: that takes a launch with a cmd: source. "
                "`sharness-ai kms import` replaces it, and so does a new file with SIGHUP",
                slot->name);
    }
    return true;
}
