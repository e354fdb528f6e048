#include "cli/audit/signers.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "pki/retired.h"
#include "role/signed_line.h"

#include <string.h>

enum { LIMIT_SIGNERS = 10000, SECONDS_SIZE = sizeof "0000-00-00T00:00:00" };

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

struct signer {
    X509 *certificate;
    struct claim claim;
    char issued[SECONDS_SIZE], expires[SECONDS_SIZE]; /* as a line's time begins */
};

struct signers {
    char *folder;
    struct signer *items;
    size_t count;
    json_t *places; /* certificate_id: its index */
};

static void format_time(const ASN1_TIME *time, char text[SECONDS_SIZE])
{
    struct tm parts = {0};
    ASN1_TIME_to_tm(time, &parts);
    strftime(text, SECONDS_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
}

/* A missing file adds nothing. */
static bool load(struct signers *signers, const char *path, struct error *error)
{
    AUTO_BUFFER text = {0};
    AUTO_CREDENTIAL read = {0};
    struct signer signer = {0};
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return true;
    if (signers->count == LIMIT_SIGNERS)
        return fail(error, "one log may name %d certificates: check a shorter part", LIMIT_SIGNERS);
    if (!file_read(path, LIMIT_PEM_BYTES, &text, error))
        return false;
    if (!credential_parse(buffer_text(&text), NULL, &read, error))
        return fail_within(error, "%s", path);
    if (!claim_read(read.certificate, &signer.claim))
        return fail(error, "%s is not a role's certificate", path);
    char id[CERTIFICATE_ID_SIZE];
    certificate_id(read.certificate, id);
    if (json_object_get(signers->places, id))
        return true;
    format_time(X509_get0_notBefore(read.certificate), signer.issued);
    format_time(X509_get0_notAfter(read.certificate), signer.expires);
    signer.certificate = TAKE(read.certificate);
    json_object_set_new(signers->places, id, json_integer((json_int_t)signers->count));
    signers->items = array_grow(signers->items, signers->count, sizeof signer);
    signers->items[signers->count++] = signer;
    return true;
}

struct signers *signers_open(const char *folder, struct error *error)
{
    tls_initialise();
    struct signers *signers = allocate(sizeof *signers);
    *signers = (struct signers){.folder = text_copy(folder), .places = must(json_object())};
    bool is_read = true;
    for (enum role_id role = ROLE_LAUNCHER; is_read && role < ROLE_COUNT; role++) {
        AUTO_FREE char *path = text_format("%s/%s.pem", folder, role_name(role));
        is_read = load(signers, path, error);
    }
    if (is_read && !signers->count)
        is_read = fail(error, "%s holds no role's certificate: --identity takes the folder of `pki init`", folder);
    if (!is_read)
        signers_free(TAKE(signers));
    return signers;
}

void signers_free(struct signers *signers)
{
    if (!signers)
        return;
    for (size_t i = 0; i < signers->count; i++)
        X509_free(signers->items[i].certificate);
    json_decref(signers->places);
    free(signers->items);
    free(signers->folder);
    free(signers);
}

static bool is_hex(const char *text, size_t length)
{
    return strspn(text, "0123456789abcdef") == length;
}

static const struct signer *find(struct signers *signers, const char *id, struct error *error)
{
    if (!id || strlen(id) != CERTIFICATE_ID_SIZE - 1 || !is_hex(id, strlen(id)))
        return error_set(error, "was edited or forged: it names no certificate"), NULL;
    if (!json_object_get(signers->places, id)) {
        AUTO_FREE char *path = retired_path(signers->folder, id);
        if (!load(signers, path, error))
            return error_prefix(error, "cannot be checked"), NULL;
    }
    json_int_t place = member_integer(signers->places, id, -1);
    if (place >= 0)
        return &signers->items[place];
    error_set(error, "names the certificate %s, which %s does not hold: it is forged, or another deployment's", id,
              signers->folder);
    return NULL;
}

static bool has_signed(const struct signer *signer, const struct collected_line *line)
{
    const char *digits = member_text(line->object, "sig");
    AUTO_FREE char *tail = text_format(SIGNED_LINE_SIGNATURE "%s\"}", digits);
    unsigned char signature[SIGNED_LINE_SIGNATURE_BYTES];
    size_t length, covered = line->length - strlen(tail);
    if (strlen(tail) > line->length || memcmp(line->text + covered, tail, strlen(tail)) != 0 ||
        !is_hex(digits, strlen(digits)) ||
        sodium_hex2bin(signature, sizeof signature, digits, strlen(digits), NULL, &length, NULL) != 0)
        return false;
    AUTO(EVP_MD_CTX) *checking = must(EVP_MD_CTX_new());
    return EVP_DigestVerifyInit(checking, NULL, EVP_sha256(), NULL, X509_get0_pubkey(signer->certificate)) == 1 &&
           EVP_DigestVerify(checking, signature, length, (const unsigned char *)line->text, covered) == 1;
}

/* A NUL must not hide the rest of a string. */
static bool member_is(const json_t *object, const char *key, const char *text)
{
    return text_equal(member_text(object, key), text) &&
           json_string_length(json_object_get(object, key)) == strlen(text);
}

bool signers_check(struct signers *signers, const struct collected_line *line, bool is_first, struct error *error)
{
    const json_t *object = line->object;
    if (line->repeats_member)
        return fail(error, "was edited or forged: it has a member twice");
    if (!member_text(object, "sig"))
        return fail(error, "has no signature: it is forged, or an older SHarness wrote it");
    if (member_integer(object, "format", 0) != SIGNED_LINE_FORMAT)
        return fail(error, "is not a deployed role's line of format %d: it was edited, or needs a newer SHarness",
                    SIGNED_LINE_FORMAT);
    const struct signer *signer = find(signers, member_text(object, "cert"), error);
    if (!signer)
        return false;
    if (!has_signed(signer, line))
        return fail(error, "was edited or forged: its signature does not match");
    if (!member_is(object, "role", role_name(signer->claim.role)))
        return fail(error, "is forged: %s signed it in the name of another role", role_name(signer->claim.role));
    if (signer->claim.role == ROLE_LAUNCHER)
        return fail(error, "is forged: the operator's key signed it, and only roles write such lines");
    if (!member_is(object, "session", signer->claim.session))
        return fail(error, "is forged: its certificate belongs to another session than it names");
    const char *time = member_text(object, "time");
    if (!time || strncmp(time, signer->issued, SECONDS_SIZE - 1) < 0)
        return fail(error, "is dated before its certificate was issued: it is forged, or a clock was wrong");
    if (is_first && strncmp(time, signer->expires, SECONDS_SIZE - 1) > 0)
        return fail(error, "takes up a certificate that had expired: it is forged, or a clock was wrong");
    return true;
}
