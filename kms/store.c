#include "kms/store.h"

#include "base/memory.h"
#include "base/text.h"
#include "kms/vault.h"
#include "role/state.h"
#include "sealed/pasted.h"

#include <sodium.h>
#include <string.h>

static void add_slots(struct store *store, const struct secret_rules *rows, size_t count, bool is_vault)
{
    for (size_t i = 0; i < count; i++) {
        store->slots = array_grow(store->slots, store->count, sizeof *store->slots);
        store->slots[store->count++] =
            (struct slot){rows[i].name, &rows[i], is_vault, .source = -1, .renewer = -1, .saved_uses = -1};
    }
}

void store_open(struct store *store, const struct kms_rules *rules)
{
    *store = (struct store){0};
    add_slots(store, rules->secrets.items, rules->secrets.count, false);
    add_slots(store, rules->vaults.items, rules->vaults.count, true);
}

struct slot *store_find(const struct store *store, const char *name)
{
    for (size_t i = 0; i < store->count; i++)
        if (text_equal(store->slots[i].name, name))
            return &store->slots[i];
    return NULL;
}

static bool check_value(const struct store *store, const struct slot *slot, const char *text, size_t length,
                        struct vault_key *key, struct error *error)
{
    const struct slot *vault = vault_parse(text, length, key) ? store_find(store, key->id) : NULL;
    if (slot->is_vault && vault != slot)
        return fail(error, "the value is not this vault's key, which has the form <passphrase>:%s", slot->name);
    if (!slot->is_vault && vault && vault->is_vault)
        return fail(error, "the value is the key of the vault %s, which must not leave as a secret", vault->name);
    return true;
}

struct secret *store_prepare(const struct store *store, const struct slot *slot, const struct secret *given,
                             struct error *error)
{
    size_t length;
    const char *text = pasted_secret(given, &length, error);
    struct vault_key key;
    if (!text || !check_value(store, slot, text, length, &key, error))
        return NULL;
    struct secret *prepared = slot->is_vault ? vault_derive(&key) : secret_copy(text, length);
    if (!prepared)
        error_set(error, "OpenSSL cannot derive the vault's keys");
    return prepared;
}

bool store_load_uses(struct store *store, const char *folder, struct error *error)
{
    for (struct slot *slot = store->slots; slot < store->slots + store->count; slot++) {
        AUTO_FREE char *name = text_format("uses-%s", slot->name);
        uint64_t uses;
        if ((slot->saved_uses = count_open(folder, name, &uses, error)) < 0)
            return false;
        slot->uses = (json_int_t)uses;
    }
    return true;
}

void store_set(struct store *store, struct slot *slot, const struct secret *value)
{
    if (value)
        pages_set(&slot->value, secret_bytes(value), secret_length(value));
    else
        pages_free(&slot->value);
    store->generation = randombytes_random();
}

/* A file that has not changed must not bring back a value that the person has destroyed or replaced. */
bool store_read(struct store *store, struct slot *slot, int fd, struct error *error)
{
    unsigned char digest[sizeof slot->digest];
    AUTO_SECRET *given = secret_read(fd, error);
    if (!given)
        return false;
    crypto_generichash(digest, sizeof digest, secret_bytes(given), secret_length(given), NULL, 0);
    if (memcmp(digest, slot->digest, sizeof digest) == 0)
        return true;
    AUTO_SECRET *value = store_prepare(store, slot, given, error);
    if (!value)
        return false;
    memcpy(slot->digest, digest, sizeof digest);
    store_set(store, slot, value);
    return true;
}

void store_close(struct store *store)
{
    for (size_t i = 0; i < store->count; i++) {
        pages_free(&store->slots[i].value);
        fd_close(&store->slots[i].saved_uses);
    }
    free(store->slots);
    *store = (struct store){0};
}
