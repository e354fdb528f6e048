#include "tls/resumption.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

enum { KEPT_SESSIONS = 32 };

/* It belongs to a context, which a reload replaces. */
struct store {
    struct kept {
        SSL_SESSION *session;
        enum role_id callee; /* ROLE_NONE if this end was called */
        time_t from, until;
    } kept[KEPT_SESSIONS]; /* the latest first */
};

static int store_index = -1;

static struct store *store_of(const SSL *connection)
{
    return SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), store_index);
}

static void free_store(void *context, void *pointer, CRYPTO_EX_DATA *all, int index, long number, void *unused)
{
    (void)context, (void)all, (void)index, (void)number, (void)unused;
    struct store *store = pointer;
    for (size_t i = 0; store && i < KEPT_SESSIONS; i++)
        SSL_SESSION_free(store->kept[i].session);
    free(store);
}

/* OpenSSL spoils the session of a connection that is cut, so the store and each connection have their own copy. */
static int keep(SSL *connection, SSL_SESSION *session)
{
    const STACK_OF(X509) *chain = SSL_get0_verified_chain(connection);
    if (SSL_session_reused(connection) || !chain)
        return 0;
    time_t now = time(NULL), until = now + RESUMPTION_SECONDS;
    for (int i = 0; i < sk_X509_num(chain); i++)
        until = MIN(until, certificate_time(X509_get0_notAfter(sk_X509_value(chain, i))));
    struct kept *kept = store_of(connection)->kept;
    SSL_SESSION_free(kept[KEPT_SESSIONS - 1].session);
    memmove(kept + 1, kept, (KEPT_SESSIONS - 1) * sizeof *kept);
    enum role_id callee = SSL_is_server(connection) ? ROLE_NONE : mutual_peer(connection);
    *kept = (struct kept){must(SSL_SESSION_dup(session)), callee, now, until};
    return 0;
}

static bool is_usable(const struct kept *kept, enum role_id callee)
{
    time_t now = time(NULL);
    return kept->session && kept->callee == callee && now >= kept->from && now < kept->until;
}

static SSL_SESSION *find(SSL *connection, const unsigned char *id, int length, int *is_borrowed)
{
    const struct store *store = store_of(connection);
    *is_borrowed = 0;
    for (const struct kept *kept = store->kept; kept < store->kept + KEPT_SESSIONS; kept++) {
        if (!is_usable(kept, ROLE_NONE))
            continue;
        unsigned kept_length;
        const unsigned char *kept_id = SSL_SESSION_get_id(kept->session, &kept_length);
        if (kept_length == (unsigned)length && memcmp(kept_id, id, kept_length) == 0) {
            SSL_set_num_tickets(connection, 0);
            return must(SSL_SESSION_dup(kept->session));
        }
    }
    return NULL;
}

static const struct store *open_store(SSL *connection)
{
    if (store_index < 0)
        store_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_store);
    if (store_of(connection))
        return store_of(connection);
    SSL_CTX *context = SSL_get_SSL_CTX(connection);
    if (!SSL_CTX_set_ex_data(context, store_index, allocate(sizeof(struct store))))
        abort();
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_BOTH | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep);
    SSL_CTX_sess_set_get_cb(context, find);
    return store_of(connection);
}

SSL *resumption_accept(struct mutual *mutual)
{
    static const unsigned char purpose[] = "sharness";
    SSL *connection = mutual_accept(mutual);
    open_store(connection);
    /* The ticket is then only a session's name in the store. */
    SSL_set_options(connection, SSL_OP_NO_TICKET);
    if (!SSL_set_num_tickets(connection, 1) || !SSL_set_session_id_context(connection, purpose, sizeof purpose))
        abort();
    return connection;
}

SSL *resumption_connect(struct mutual *mutual, enum role_id callee, const char *label)
{
    SSL *connection = mutual_connect(mutual, callee, label);
    const struct store *store = open_store(connection);
    for (const struct kept *kept = store->kept; kept < store->kept + KEPT_SESSIONS; kept++) {
        if (is_usable(kept, callee)) {
            SSL_SESSION *copy = must(SSL_SESSION_dup(kept->session));
            SSL_set_session(connection, copy);
            SSL_SESSION_free(copy);
            break;
        }
    }
    return connection;
}
