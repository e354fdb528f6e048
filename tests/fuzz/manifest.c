/* Checking never crashes, and an accepted manifest keeps its hash and gives the app no way to the kms. */
#include "manifest/manifest.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO(json_t) *json = document_parse((const char *)data, size, &error);
    AUTO_MANIFEST *manifest = json ? manifest_from_json(json, &error) : NULL;
    if (!manifest)
        return 0;
    assert(!manifest_allows(manifest, ROLE_APP, ROLE_KMS) && !manifest_allows(manifest, ROLE_BASH, ROLE_KMS));
    assert(!manifest->app.guest.policy.network);

    AUTO_BUFFER canonical = {0};
    bool written = document_canonical(json, &canonical, &error);
    AUTO(json_t) *again = document_parse(canonical.data, canonical.length, &error);
    AUTO_MANIFEST *copy = again ? manifest_read(again, &shape_manifest_for_kms, &error) : NULL;
    assert(written && copy && strcmp(manifest->hash, copy->hash) == 0);
    return 0;
}
