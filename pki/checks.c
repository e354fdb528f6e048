#include "base/memory.h"
#include "base/text.h"
#include "pki/trial.h"

#include <string.h>

DEFINE_AUTO(X509_STORE, X509_STORE_free)
DEFINE_AUTO(X509_STORE_CTX, X509_STORE_CTX_free)

enum { VALID_SECONDS = 3600 };

/* Each differs in one way from the launcher's certificate, which every daemon accepts. */
struct forgeries {
    struct credential other_authority, other_session, other_manifest, expired;
};

static void forgeries_free(struct forgeries *forgeries)
{
    credential_free(&forgeries->other_authority);
    credential_free(&forgeries->other_session);
    credential_free(&forgeries->other_manifest);
    credential_free(&forgeries->expired);
}

static bool forge(const struct trial *trial, struct forgeries *made, struct error *error)
{
    const struct credential *real = &trial->authority;
    const char *session = trial->session, *hash = trial->manifest->hash;
    char name[65] = "SHarness CA", other_hash[HASH_SIZE];
    X509_NAME_get_text_by_NID(X509_get_subject_name(real->certificate), NID_commonName, name, sizeof name);
    hash_bytes(hash, strlen(hash), other_hash);
    AUTO_CREDENTIAL namesake = {0};
    if (!credential_issue(NULL, &(struct certificate_request){name, .seconds = VALID_SECONDS}, &namesake, error) ||
        !credential_issue_role(&namesake, session, ROLE_LAUNCHER, hash, VALID_SECONDS, &made->other_authority, error))
        return false;
    return !real->key ||
           (credential_issue_role(real, "another", ROLE_LAUNCHER, hash, VALID_SECONDS, &made->other_session, error) &&
            credential_issue_role(real, session, ROLE_LAUNCHER, other_hash, VALID_SECONDS, &made->other_manifest,
                                  error) &&
            credential_issue_role(real, session, ROLE_LAUNCHER, hash, -VALID_SECONDS, &made->expired, error));
}

/* Why a caller would refuse this server as `callee`, or NULL. */
static const char *server_refusal(const struct trial *trial, X509 *server, enum role_id callee)
{
    AUTO(X509_STORE) *store = must(X509_STORE_new());
    AUTO(X509_STORE_CTX) *chain = must(X509_STORE_CTX_new());
    if (!X509_STORE_add_cert(store, trial->authority.certificate) || !overlaps_trust(&trial->overlaps, store) ||
        !X509_STORE_CTX_init(chain, store, server, NULL) || X509_verify_cert(chain) != 1)
        return "its certificate has expired, or is not from this CA";
    struct claim own, claimed;
    if (!claim_read(trial->roles[ROLE_LAUNCHER].certificate, &own) || !claim_read(server, &claimed))
        return "its certificate names no role";
    return claim_refusal(trial->manifest, &own, &claimed, callee);
}

/* False if the daemon does not answer at all. */
static bool check_server(struct trial *trial, enum role_id callee)
{
    AUTO(X509) *server = NULL;
    struct sighting sighting =
        probe_call(trial->loop, &trial->endpoints[callee], &trial->roles[ROLE_LAUNCHER], WIRE_TLS_1_3, &server);
    if (server) {
        const char *refusal = server_refusal(trial, server, callee);
        sighting.outcome = refusal ? REFUSED : ACCEPTED;
        error_set(&sighting.detail, "%s", refusal ? refusal : "it names this role, session and manifest");
    }
    findings_add(trial, "own certificate", ROLE_NONE, callee, ACCEPTED, &sighting);
    return sighting.outcome != NO_ANSWER;
}

static void check_callers(struct trial *trial, enum role_id callee)
{
    for (enum role_id caller = ROLE_LAUNCHER; caller < ROLE_COUNT; caller++) {
        if (!trial->roles[caller].certificate)
            continue;
        struct sighting sighting =
            probe_call(trial->loop, &trial->endpoints[callee], &trial->roles[caller], WIRE_TLS_1_3, NULL);
        findings_add(trial, "edge", caller, callee,
                     manifest_allows(trial->manifest, caller, callee) ? ACCEPTED : REFUSED, &sighting);
    }
}

static void check_strangers(struct trial *trial, enum role_id callee, const struct forgeries *forgeries)
{
    const struct {
        const char *name;
        const struct credential *credential;
        enum wire wire;
    } strangers[] = {
        {"no certificate", NULL},
        {"another CA", &forgeries->other_authority},
        {"another session", &forgeries->other_session},
        {"another manifest", &forgeries->other_manifest},
        {"expired", &forgeries->expired},
        {"TLS 1.2", &trial->roles[ROLE_LAUNCHER], WIRE_TLS_1_2},
        {"plain text", NULL, WIRE_PLAIN},
    };
    for (size_t i = 0; i < COUNT(strangers); i++) {
        const struct credential *credential = strangers[i].credential;
        struct sighting sighting = {NOT_TRIED, {"it needs the CA's key, which `pki init` does not keep"}};
        if (!credential || credential->certificate)
            sighting = probe_call(trial->loop, &trial->endpoints[callee], credential, strangers[i].wire, NULL);
        findings_add(trial, strangers[i].name, ROLE_NONE, callee, REFUSED, &sighting);
    }
}

/* With a `mutual`, the call is made here by the daemons' own client code; without, by the running bridge. */
static struct sighting pose(struct trial *trial, struct mutual *mutual, enum role_id callee, enum role_id shown)
{
    struct sighting sighting = {0};
    AUTO_FREE char *posing = trial_address(trial, "posing", callee);
    AUTO_FREE char *bridge = trial_address(trial, "bridge", callee);
    struct peer peer = {mutual, callee};
    AUTO_CLOSE int listener = socket_listen(posing, &sighting.detail);
    if (listener < 0 || !endpoint_parse(mutual ? posing : bridge, &peer.endpoint, &sighting.detail))
        return sighting;
    struct stream *stream = mutual ? peer_connect(trial->loop, &peer, NULL, &sighting.detail) : NULL;
    AUTO_CLOSE int plain = mutual ? -1 : socket_connect(&peer.endpoint, &sighting.detail);
    if (stream || plain >= 0)
        sighting = probe_serve(trial->loop, listener, &trial->roles[shown]);
    stream_free(stream);
    return sighting;
}

/* The callee's own certificate is the control; then every other role's stands in its place. */
static bool check_posing(struct trial *trial, enum role_id caller, enum role_id callee, struct error *error)
{
    struct mutual *mutual = caller == ROLE_APP ? NULL : mutual_new(trial->manifest, caller, trial->files, error);
    if (caller != ROLE_APP && !mutual)
        return false;
    struct sighting sighting = pose(trial, mutual, callee, callee);
    findings_add(trial, "true server", caller, callee, ACCEPTED, &sighting);
    sighting.outcome = REFUSED;
    for (enum role_id shown = ROLE_LAUNCHER; shown < ROLE_COUNT && sighting.outcome == REFUSED; shown++) {
        if (shown != callee && (sighting = pose(trial, mutual, callee, shown)).outcome != REFUSED)
            error_prefix(&sighting.detail, "with the certificate of %s", role_name(shown));
    }
    findings_add(trial, "posing server", caller, callee, REFUSED, &sighting);
    mutual_free(mutual);
    return true;
}

bool checks_run(struct trial *trial, struct error *error)
{
    CLEANUP(forgeries_free) struct forgeries forgeries = {0};
    if (!forge(trial, &forgeries, error))
        return false;
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++) {
        if (!trial->manifest->has[callee] || !check_server(trial, callee))
            continue;
        check_callers(trial, callee);
        check_strangers(trial, callee, &forgeries);
        /* A deployment's callers cannot be pointed at another server. */
        for (enum role_id caller = ROLE_APP; trial->folder && caller < ROLE_COUNT; caller++)
            if (manifest_allows(trial->manifest, caller, callee) && !check_posing(trial, caller, callee, error))
                return false;
    }
    return true;
}
