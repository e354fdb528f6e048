#include "tls/mutual.h"

#include "base/memory.h"
#include "base/text.h"
#include "tls/overlap.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define SCHEME "spiffe://"
#define RENEWAL_SECONDS (10L * 24 * 3600)

struct mutual {
    const struct manifest *manifest;
    struct claim own;
    json_t *deferred; /* the files, until the first connection */
    SSL_CTX *context;
    struct overlaps overlaps;
};

/* One connection's part in the check. */
struct check {
    const struct mutual *mutual;
    enum role_id callee, peer;
    const char *refusal;
};

static int check_index = -1;

DEFINE_AUTO(GENERAL_NAMES, GENERAL_NAMES_free)

static char *copy_plain(const ASN1_STRING *string)
{
    const char *text = (const char *)ASN1_STRING_get0_data(string);
    size_t length = (size_t)ASN1_STRING_length(string);
    return text_slice(text, text_has_control(text, length) ? 0 : length);
}

bool claim_read(X509 *certificate, struct claim *claim)
{
    *claim = (struct claim){0};
    AUTO(GENERAL_NAMES) *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int unit_index = X509_NAME_get_index_by_NID(subject, NID_organizationalUnitName, -1);
    if (sk_GENERAL_NAME_num(names) != 1 || sk_GENERAL_NAME_value(names, 0)->type != GEN_URI || unit_index < 0 ||
        X509_NAME_get_index_by_NID(subject, NID_organizationalUnitName, unit_index) >= 0)
        return false;
    AUTO_FREE char *uri = copy_plain(sk_GENERAL_NAME_value(names, 0)->d.uniformResourceIdentifier);
    AUTO_FREE char *unit = copy_plain(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, unit_index)));
    char *slash = text_starts(uri, SCHEME) ? strchr(uri + strlen(SCHEME), '/') : NULL;
    if (!slash)
        return false;
    *slash = '\0';
    claim->role = role_from_name(slash + 1);
    return claim->role != ROLE_NONE &&
           (size_t)snprintf(claim->session, sizeof claim->session, "%s", uri + strlen(SCHEME)) <
               sizeof claim->session &&
           snprintf(claim->manifest, sizeof claim->manifest, "sha256:%s", unit) == HASH_SIZE - 1;
}

const char *claim_refusal(const struct manifest *manifest, const struct claim *own, const struct claim *peer,
                          enum role_id callee)
{
    if (!text_equal(peer->session, own->session))
        return "its certificate belongs to another session";
    if (!text_equal(peer->manifest, manifest->hash))
        return "its certificate names another manifest";
    if (callee != ROLE_NONE && peer->role != callee)
        return "its certificate names another role";
    /* The person's commands call a running launcher under its own identity. */
    if (own->role == ROLE_LAUNCHER && peer->role == ROLE_LAUNCHER)
        return NULL;
    if (callee != ROLE_NONE ? !manifest_allows(manifest, own->role, callee)
                            : !manifest_allows(manifest, peer->role, own->role))
        return "the manifest has no such edge";
    return NULL;
}

static int verify(int chain_is_valid, X509_STORE_CTX *store)
{
    SSL *connection = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct check *check = SSL_get_ex_data(connection, check_index);
    if (!chain_is_valid) {
        check->refusal = X509_verify_cert_error_string(X509_STORE_CTX_get_error(store));
        return 0;
    }
    if (X509_STORE_CTX_get_error_depth(store) > 0)
        return 1;
    struct claim peer;
    check->refusal = claim_read(X509_STORE_CTX_get_current_cert(store), &peer)
                         ? claim_refusal(check->mutual->manifest, &check->mutual->own, &peer, check->callee)
                         : "its certificate names no role";
    check->peer = peer.role;
    if (check->refusal)
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return !check->refusal;
}

static SSL_CTX *build_context(X509 *authority, const struct credential *own, const struct overlaps *overlaps)
{
    AUTO(SSL_CTX) *context = SSL_CTX_new(TLS_method());
    /* No tickets and no cache: a resumed connection skips the check, so only resumption.c may allow one. */
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) || !SSL_CTX_set_num_tickets(context, 0) ||
        !SSL_CTX_set1_groups_list(context, "X25519:P-256") ||
        !SSL_CTX_set_ciphersuites(context,
                                  "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") ||
        !X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority) ||
        !overlaps_trust(overlaps, SSL_CTX_get_cert_store(context)) ||
        !SSL_CTX_use_certificate(context, own->certificate) || !SSL_CTX_use_PrivateKey(context, own->key))
        return NULL;
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, verify);
    SSL_CTX_set_verify_depth(context, overlaps->count ? 1 : 0);
    return TAKE(context);
}

bool mutual_reload(struct mutual *mutual, const json_t *files, struct error *error)
{
    const char *role = role_name(mutual->own.role);
    AUTO_FREE char *certificate_name = text_format("%s.pem", role);
    AUTO_FREE char *key_name = text_format("%s.key", role);
    const char *key = member_text(files, key_name);
    AUTO_CREDENTIAL authority = {0};
    AUTO_CREDENTIAL own = {0};
    if (!credential_parse(member_text(files, "ca.pem"), NULL, &authority, error))
        return fail_within(error, "ca.pem");
    if (!credential_parse(member_text(files, certificate_name), key ? key : "", &own, error))
        return fail_within(error, "%s", certificate_name);
    struct claim claim;
    if (!claim_read(own.certificate, &claim) || claim.role != mutual->own.role)
        return fail(error, "%s is not a certificate for the role %s", certificate_name, role);
    if (!text_equal(claim.manifest, mutual->manifest->hash))
        return fail(error, "%s was issued for the manifest %s: run `sharness-ai pki init` for this one",
                    certificate_name, claim.manifest);
    if (X509_cmp_current_time(X509_get0_notAfter(own.certificate)) <= 0)
        return fail(error, "%s has expired: run `sharness-ai pki init` again", certificate_name);
    if (X509_check_issued(authority.certificate, own.certificate) != X509_V_OK)
        return fail(error, "%s was not issued by ca.pem", certificate_name);
    AUTO_OVERLAPS overlaps = {0};
    if (!overlaps_parse(key, &overlaps, error))
        return fail_within(error, "%s", key_name);
    SSL_CTX *context = build_context(authority.certificate, &own, &overlaps);
    if (!context)
        return tls_fail(error, "cannot set up TLS");
    SSL_CTX_free(mutual->context);
    mutual->context = context;
    mutual->own = claim;
    overlaps_free(&mutual->overlaps);
    mutual->overlaps = overlaps;
    overlaps.count = 0;
    return true;
}

static void free_check(void *connection, void *check, CRYPTO_EX_DATA *data, int index, long number, void *pointer)
{
    (void)connection, (void)data, (void)index, (void)number, (void)pointer;
    free(check);
}

struct mutual *mutual_defer(const struct manifest *manifest, enum role_id role, const json_t *files)
{
    struct mutual *mutual = allocate(sizeof *mutual);
    *mutual = (struct mutual){manifest_hold(manifest), {.role = role}, json_deep_copy(files)};
    return mutual;
}

struct mutual *mutual_new(const struct manifest *manifest, enum role_id role, const json_t *files, struct error *error)
{
    struct mutual *mutual = mutual_defer(manifest, role, NULL);
    if (!mutual_reload(mutual, files, error))
        mutual_free(TAKE(mutual));
    return mutual;
}

void mutual_free(struct mutual *mutual)
{
    if (!mutual)
        return;
    identity_wipe(mutual->deferred);
    SSL_CTX_free(mutual->context);
    overlaps_free(&mutual->overlaps);
    manifest_release(mutual->manifest);
    free(mutual);
}

static SSL *new_connection(struct mutual *mutual, enum role_id callee)
{
    struct error error;
    AUTO_IDENTITY *files = TAKE(mutual->deferred);
    if (files && !mutual_reload(mutual, files, &error))
        _exit(report(&error, EXIT_REFUSED));
    if (check_index < 0)
        check_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_check);
    SSL *connection = must(SSL_new(mutual->context));
    struct check *check = allocate(sizeof *check);
    *check = (struct check){.mutual = mutual, .callee = callee};
    if (!SSL_set_ex_data(connection, check_index, check))
        abort();
    const struct overlap *shown = overlaps_shown(&mutual->overlaps);
    /* If OpenSSL refuses these, the role's own certificate stays. */
    if (shown && SSL_use_cert_and_key(connection, shown->former.certificate, shown->former.key, NULL, 1))
        SSL_add1_chain_cert(connection, shown->link.certificate);
    return connection;
}

SSL *mutual_accept(struct mutual *mutual)
{
    SSL *connection = new_connection(mutual, ROLE_NONE);
    SSL_set_accept_state(connection);
    return connection;
}

SSL *mutual_connect(struct mutual *mutual, enum role_id callee, const char *label)
{
    SSL *connection = new_connection(mutual, callee);
    SSL_set_connect_state(connection);
    if (label && !SSL_set_tlsext_host_name(connection, label))
        abort();
    return connection;
}

time_t mutual_expiry(const struct mutual *mutual)
{
    return certificate_time(X509_get0_notAfter(SSL_CTX_get0_certificate(mutual->context)));
}

bool mutual_is_due(const struct mutual *mutual)
{
    time_t start = certificate_time(X509_get0_notBefore(SSL_CTX_get0_certificate(mutual->context)));
    time_t end = mutual_expiry(mutual);
    return end - time(NULL) < MIN(RENEWAL_SECONDS, (end - start) / 3);
}

struct credential mutual_credential(const struct mutual *mutual)
{
    return (struct credential){SSL_CTX_get0_certificate(mutual->context), SSL_CTX_get0_privatekey(mutual->context)};
}

enum role_id mutual_peer(const SSL *connection)
{
    const struct check *check = SSL_get_ex_data(connection, check_index);
    struct claim claim = {.role = check ? check->peer : ROLE_NONE};
    bool is_known = !SSL_session_reused(connection) || claim_read(SSL_get0_peer_certificate(connection), &claim);
    return is_known ? claim.role : ROLE_NONE;
}

const char *mutual_refusal(const SSL *connection)
{
    const struct check *check = SSL_get_ex_data(connection, check_index);
    return check ? check->refusal : NULL;
}
