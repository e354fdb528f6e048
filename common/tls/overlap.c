#include "tls/overlap.h"

#include "base/text.h"

#include <string.h>

bool overlaps_parse(const char *key_file, struct overlaps *overlaps, struct error *error)
{
    for (const char *at = key_file; (at = strstr(at, OVERLAP_HEADING));) {
        at += strlen(OVERLAP_HEADING);
        if (!text_starts(at, OVERLAP_VERSION) || overlaps->count == LIMIT_OVERLAPS)
            return fail(error, "it has an overlap of another version than 1, or over %d of them", LIMIT_OVERLAPS);
        struct overlap *overlap = &overlaps->items[overlaps->count++];
        overlap->until = strtoll(at + strlen(OVERLAP_VERSION), NULL, 10);
        if (!credential_parse(at, at, &overlap->former, error) ||
            !credential_parse(strstr(at, "PRIVATE KEY"), NULL, &overlap->link, error))
            return fail_within(error, "its overlap");
    }
    return true;
}

const struct overlap *overlaps_shown(const struct overlaps *overlaps)
{
    for (size_t i = 0; i < overlaps->count; i++)
        if (time(NULL) < overlaps->items[i].until)
            return &overlaps->items[i];
    return NULL;
}

bool overlaps_trust(const struct overlaps *overlaps, X509_STORE *store)
{
    for (size_t i = 0; i < overlaps->count; i++)
        if (!X509_STORE_add_cert(store, overlaps->items[i].link.certificate))
            return false;
    return true;
}

void overlaps_free(struct overlaps *overlaps)
{
    for (; overlaps->count; overlaps->count--) {
        credential_free(&overlaps->items[overlaps->count - 1].former);
        credential_free(&overlaps->items[overlaps->count - 1].link);
    }
}
