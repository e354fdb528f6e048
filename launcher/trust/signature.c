#include "launcher/trust/signature.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sealed/base64.h"

#include <string.h>

static const struct shape *const shape_signatures = OBJECT_OF(
    {"sharness_signatures", SHAPE(.type = SHAPE_INTEGER, .minimum = 1, .maximum = 1), true},
    {"signatures", MAP_OF(&shape_text, OBJECT_OF({"manifest", &shape_hash, true}, {"sig", &shape_text, true})), true});

/* The prefix keeps these signatures apart from those of sealed messages, which the same key makes. */
static char *statement(const struct manifest *manifest)
{
    return text_format("sharness manifest 1 %s\n", manifest->hash);
}

static json_t *load(const char *path, struct error *error)
{
    AUTO(json_t) *file = document_load(path, NULL, error);
    AUTO_LIST problems = {0};
    if (file && !schema_check(shape_signatures, file, &problems))
        return error_set(error, "%s: %s", path, problems.items[0]), NULL;
    return TAKE(file);
}

bool signature_check(const struct manifest *manifest, const char *path, const char *root_key_path, struct error *error)
{
    tls_initialise();
    AUTO_KEYSET root = {0};
    if (!keyset_load_public(root_key_path, &root, error))
        return false;
    AUTO_FREE char *signatures_path = text_format("%s.sig", path);
    AUTO(json_t) *file = load(signatures_path, error);
    if (!file)
        return fail(error, "%s; `sharness-ai manifest sign` writes a manifest's signature", error->text);
    const json_t *entry = json_object_get(json_object_get(file, "signatures"), root.fingerprint);
    if (!entry)
        return fail(error, "%s: holds no signature by the root key %s", signatures_path, root.fingerprint);
    if (!text_equal(member_text(entry, "manifest"), manifest->hash))
        return fail(error, "%s has changed since it was signed: its hash is %s, and the signature is for %s", path,
                    manifest->hash, member_text(entry, "manifest"));
    AUTO_FREE char *text = statement(manifest);
    AUTO_BUFFER signature = {0};
    if (!base64_decode(member_text(entry, "sig"), BASE64, &signature) ||
        !keyset_has_signed(&root, text, strlen(text), &signature))
        return fail(error, "%s: the signature is not the root key's for this manifest", signatures_path);
    return true;
}

bool signature_add(const struct manifest *manifest, const char *path, const struct keyset *signer, struct error *error)
{
    AUTO_FREE char *signatures_path = text_format("%s.sig", path);
    AUTO(json_t) *file = access(signatures_path, F_OK) == 0
                             ? load(signatures_path, error)
                             : json_pack("{s:i, s:{}}", "sharness_signatures", 1, "signatures");
    if (!file)
        return fail(error, "%s; it was left as it is", error->text);
    AUTO_FREE char *text = statement(manifest);
    unsigned char signature[SIGNATURE_BYTES];
    if (!keyset_sign(signer, text, strlen(text), signature, error))
        return false;
    AUTO_BUFFER encoded = {0};
    base64_append(&encoded, signature, sizeof signature, BASE64);
    json_object_set_new(json_object_get(file, "signatures"), signer->fingerprint,
                        json_pack("{s:s, s:s}", "manifest", manifest->hash, "sig", encoded.data));
    AUTO_FREE char *json = must(json_dumps(file, JSON_INDENT(2)));
    AUTO_FREE char *content = text_format("%s\n", json);
    return file_replace(signatures_path, content, strlen(content), 0644, error);
}
