#include "net/intercept.h"

#include "base/memory.h"
#include "base/text.h"
#include "manifest/url.h"
#include "role/audit.h"
#include "upstream/upstream.h"

#include <sodium.h>
#include <string.h>
#include <time.h>

#define FAST_GROUPS "X25519:P-256"

enum {
    KEPT_CERTIFICATES = 128,
    KEPT_SESSIONS = 128,
    RENEW_SECONDS = 24 * 3600,
    VALID_SECONDS = 7 * RENEW_SECONDS,
    LONGEST_COMMON_NAME = 64
};

struct intercept {
    json_t *files; /* until they are loaded */
    struct credential authority;
    EVP_PKEY *key; /* of every certificate; made on first use */
    SSL_CTX *context;
    struct issued {
        char *host;
        time_t time;
        X509 *certificate;
    } issued[KEPT_CERTIFICATES];
    size_t next;
};

/* Where a connection keeps its audit details until the handshake is done. */
static int details_index = -1;

static void explain_failure(const SSL *connection, const char *rule, const char *message)
{
    json_t *details = SSL_get_ex_data(connection, details_index);
    if (details && !json_object_get(details, "rule"))
        json_object_update_new(details, json_pack("{s:s, s:s}", "rule", rule, "message", message));
}

static void on_progress(const SSL *connection, int where, int value)
{
    if (where & SSL_CB_ALERT) {
        AUTO_FREE char *message =
            text_format("the client's TLS handshake failed (%s): it must trust the certificate in $SSL_CERT_FILE, "
                        "and ask for the host that it named in CONNECT",
                        SSL_alert_desc_string_long(value));
        explain_failure(connection, "net.tunnel", message);
    }
    if (where & SSL_CB_HANDSHAKE_DONE) {
        json_decref(SSL_get_ex_data(connection, details_index));
        SSL_set_ex_data((SSL *)connection, details_index, NULL);
    }
}

/* A tunnel that carried no request would otherwise leave no trace. */
static void on_free(void *connection, void *details, CRYPTO_EX_DATA *all, int index, long number, void *pointer)
{
    (void)connection, (void)all, (void)index, (void)number, (void)pointer;
    if (!details)
        return;
    const char *known = member_text(details, "rule");
    AUTO_FREE char *rule = text_copy(known ? known : "net.tunnel");
    AUTO_FREE char *message = text_copy(known ? member_text(details, "message")
                                              : "the client left before its TLS handshake was done: it must trust the "
                                                "certificate in $SSL_CERT_FILE, or have a tcp row");
    struct refusal refusal = refusal_of(403, rule, "%s", message);
    audit_refuse("request", &refusal, details);
}

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    (void)context;
    static const unsigned char spoken[] = "\2h2\10http/1.1\10http/1.0";
    /* A handshake with no details only leads to a refusal. */
    if (!SSL_get_ex_data(connection, details_index))
        return SSL_TLSEXT_ERR_NOACK;
    if (SSL_select_next_proto((unsigned char **)chosen, length, spoken, sizeof spoken - 1, offered, offered_length) ==
        OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    explain_failure(connection, "net.protocol", "the client does not offer HTTP; any other protocol needs a tcp row");
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/*
 * OpenSSL takes any known group for which the client has sent a key. P-384 costs several times the rest of the
 * handshake, so a client that can do without it is asked for another key.
 */
static int choose_groups(SSL *connection, int *alert, void *context) /* NOLINT(readability-non-const-parameter) */
{
    enum { GROUP_X25519 = 29, LENGTH_BYTES = 2 };
    (void)alert, (void)context;
    const unsigned char *groups;
    size_t length;
    if (!SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_supported_groups, &groups, &length))
        return SSL_CLIENT_HELLO_SUCCESS;
    for (size_t at = LENGTH_BYTES; at + 1 < length; at += 2)
        if (groups[at] == 0 && groups[at + 1] == GROUP_X25519)
            return SSL_set1_groups_list(connection, FAST_GROUPS) ? SSL_CLIENT_HELLO_SUCCESS : SSL_CLIENT_HELLO_ERROR;
    return SSL_CLIENT_HELLO_SUCCESS;
}

/* In TLS 1.2 a resumed connection shows the session's server name, and its own would go unchecked. */
static int keep_session(SSL *connection, SSL_SESSION *session)
{
    if (SSL_version(connection) == TLS1_3_VERSION)
        SSL_CTX_add_session(SSL_get_SSL_CTX(connection), session);
    return 0;
}

static bool configure(SSL_CTX *context, struct error *error)
{
    SSL_CTX_set_info_callback(context, on_progress);
    SSL_CTX_set_client_hello_cb(context, choose_groups, NULL);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_SERVER | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    SSL_CTX_sess_set_cache_size(context, KEPT_SESSIONS);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    return (SSL_CTX_set_num_tickets(context, 1) && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
            SSL_CTX_set1_groups_list(context, FAST_GROUPS ":P-384") &&
            SSL_CTX_set_ciphersuites(context, TLS_CIPHER_SUITES)) ||
           tls_fail(error, "cannot set up TLS for tunnels");
}

struct intercept *intercept_new(const json_t *identity)
{
    struct intercept *intercept = allocate(sizeof *intercept);
    intercept->files = must(json_pack("{s:s*, s:s*}", "certificate", member_text(identity, "intercept.pem"), "key",
                                      member_text(identity, "intercept.key")));
    return intercept;
}

bool intercept_load(struct intercept *intercept, struct error *error)
{
    if (intercept->context)
        return true;
    if (details_index < 0)
        details_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, on_free);
    AUTO_IDENTITY *files = TAKE(intercept->files);
    AUTO(SSL_CTX) *context = must(SSL_CTX_new(TLS_server_method()));
    const char *key = member_text(files, "key");
    if (!credential_parse(member_text(files, "certificate"), key ? key : "", &intercept->authority, error) ||
        !configure(context, error))
        return fail_within(error, "intercept.pem");
    intercept->context = TAKE(context);
    return true;
}

void intercept_free(struct intercept *intercept)
{
    if (!intercept)
        return;
    for (size_t i = 0; i < KEPT_CERTIFICATES; i++) {
        free(intercept->issued[i].host);
        X509_free(intercept->issued[i].certificate);
    }
    identity_wipe(intercept->files);
    credential_free(&intercept->authority);
    EVP_PKEY_free(intercept->key);
    SSL_CTX_free(intercept->context);
    free(intercept);
}

static X509 *certificate_for(struct intercept *intercept, const char *host, struct error *error)
{
    if (!intercept_load(intercept, error))
        return NULL;
    time_t now = time(NULL);
    for (const struct issued *at = intercept->issued; at < intercept->issued + KEPT_CERTIFICATES; at++)
        if (text_equal(at->host, host) && now >= at->time && now < at->time + RENEW_SECONDS)
            return at->certificate;
    char parsed[HOST_SIZE];
    AUTO_FREE char *name = text_format("%s:%s", url_parse_host(host, strlen(host), parsed) ? "IP" : "DNS", host);
    struct certificate_request request = {strlen(host) <= LONGEST_COMMON_NAME ? host : "a host behind sharness.net",
                                          NULL, name, VALID_SECONDS, intercept->key};
    AUTO_CREDENTIAL fresh = {0};
    if (!credential_issue(&intercept->authority, &request, &fresh, error))
        return NULL;
    if (!intercept->key)
        intercept->key = TAKE(fresh.key);
    struct issued *slot = &intercept->issued[intercept->next++ % KEPT_CERTIFICATES];
    free(slot->host);
    X509_free(slot->certificate);
    *slot = (struct issued){text_copy(host), now, TAKE(fresh.certificate)};
    return slot->certificate;
}

SSL *intercept_accept(struct intercept *intercept, const char *host, json_t *details, struct error *error)
{
    AUTO(json_t) *owned = details;
    X509 *certificate = certificate_for(intercept, host, error);
    if (!certificate)
        return NULL;
    AUTO(SSL) *connection = must(SSL_new(intercept->context));
    /* A session made for one host must not be carried into a tunnel to another. */
    unsigned char purpose[SSL_MAX_SID_CTX_LENGTH];
    crypto_generichash(purpose, sizeof purpose, (const unsigned char *)host, strlen(host), NULL, 0);
    if (!SSL_use_cert_and_key(connection, certificate, intercept->key, NULL, 1) ||
        !SSL_set_session_id_context(connection, purpose, sizeof purpose) ||
        !SSL_set_ex_data(connection, details_index, details)) {
        tls_fail(error, "cannot use the certificate");
        return NULL;
    }
    json_incref(owned);
    SSL_set_accept_state(connection);
    return TAKE(connection);
}
