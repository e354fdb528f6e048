#include "role/signed_line.h"

#include "base/memory.h"

#include <ctype.h>

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

void run_chain_use(struct run_chain *chain, struct credential signer)
{
    if (!*chain->run)
        snprintf(chain->run, sizeof chain->run, "%08x%08x", randombytes_random(), randombytes_random());
    EVP_PKEY_free(TAKE(chain->key));
    certificate_id(signer.certificate, chain->certificate);
    if (claim_read(signer.certificate, &chain->claim) && EVP_PKEY_up_ref(signer.key))
        chain->key = signer.key;
}

/* journalctl shows a line that holds DEL as "blob data". */
static bool needs_escape(const char *at, size_t offset)
{
    bool ends_time = *at == ' ' && (at[-1] == 'Z' || (at[-3] == ':' && isdigit(at[-1])));
    return *at == '\x7f' || ends_time || (offset >= SIGNED_LINE_PLAIN_BYTES && (*at == ' ' || *at == '<'));
}

/* Without the closing brace. */
static void append_printable(struct buffer *text, const json_t *line)
{
    AUTO_FREE char *dumped = must(json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII));
    for (const char *at = dumped; at[1]; at++)
        if (needs_escape(at, text->length))
            buffer_printf(text, "\\u%04x", *at);
        else
            buffer_append(text, at, 1);
}

char *run_chain_sign(struct run_chain *chain, json_t *line)
{
    unsigned char signature[SIGNED_LINE_SIGNATURE_BYTES];
    char digits[2 * sizeof signature + 1];
    sodium_bin2hex(digits, sizeof digits, chain->previous, sizeof chain->previous);
    json_object_update_new(line, must(json_pack("{s:i, s:o, s:s, s:s, s:I, s:s}", "format", SIGNED_LINE_FORMAT,
                                                "session", json_text(chain->claim.session), "run", chain->run, "cert",
                                                chain->certificate, "n", ++chain->count, "prev", digits)));
    AUTO_BUFFER text = {0};
    append_printable(&text, line);
    size_t length = sizeof signature;
    AUTO(EVP_MD_CTX) *signing = must(EVP_MD_CTX_new());
    if (!chain->key || EVP_DigestSignInit(signing, NULL, EVP_sha256(), NULL, chain->key) != 1 ||
        EVP_DigestSign(signing, signature, &length, (const unsigned char *)text.data, text.length) != 1)
        abort();
    buffer_printf(&text, SIGNED_LINE_SIGNATURE "%s\"}", sodium_bin2hex(digits, sizeof digits, signature, length));
    crypto_hash_sha256(chain->previous, (const unsigned char *)text.data, text.length);
    return buffer_take(&text);
}
