#include "pki/renewal.h"

#include "base/buffer.h"
#include "base/text.h"
#include "tls/mutual.h"
#include "tls/overlap.h"

#include <sodium.h>
#include <sys/param.h>

/* How far the roles' clocks may differ, as for kms's requests. */
enum { SKEW_SECONDS = 60 };

struct renewal {
    const json_t *present;
    struct credential authority;
    time_t now, until, grace;
};

static void renewal_free(struct renewal *renewal)
{
    credential_free(&renewal->authority);
}

static bool is_holder(const struct manifest *manifest, enum role_id role)
{
    return role == ROLE_LAUNCHER || manifest->has[role];
}

static const char *file_of(const json_t *files, enum role_id role, const char *suffix)
{
    AUTO_FREE char *name = text_format("%s.%s", role_name(role), suffix);
    return member_text(files, name);
}

/* When the first of the present certificates ends, or 0 unless every role would start with its own. */
static time_t usable_until(const struct manifest *manifest, const json_t *present, struct claim *claim)
{
    struct error ignored;
    AUTO_CREDENTIAL launcher = {0};
    if (!credential_parse(file_of(present, ROLE_LAUNCHER, "pem"), NULL, &launcher, &ignored) ||
        !claim_read(launcher.certificate, claim))
        return 0;
    time_t end = certificate_time(X509_get0_notAfter(launcher.certificate));
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        if (!is_holder(manifest, role))
            continue;
        struct mutual *trial = mutual_new(manifest, role, present, &ignored);
        end = trial ? MIN(end, mutual_expiry(trial)) : 0;
        mutual_free(trial);
    }
    return end;
}

/* `issuer` has the former CA's name and public key: it is that CA's certificate, or an earlier link. */
static bool append_overlap(const struct renewal *renewal, const struct credential *former, X509 *issuer, time_t until,
                           struct buffer *key_file, struct error *error)
{
    char name[65] = "";
    X509_NAME_get_text_by_NID(X509_get_subject_name(issuer), NID_commonName, name, sizeof name);
    struct certificate_request request = {
        .common_name = name, .seconds = until + renewal->grace - renewal->now, .key = X509_get0_pubkey(issuer)};
    AUTO_CREDENTIAL link = {0};
    if (!credential_issue(&renewal->authority, &request, &link, error) ||
        X509_check_issued(link.certificate, former->certificate) != X509_V_OK)
        return fail(error, "the present ca.pem is not from `pki init`, so it cannot overlap: give --overlap 0");
    AUTO_IDENTITY *texts = json_object();
    credential_export(former, "former", true, texts);
    credential_export(&link, "link", false, texts);
    return buffer_printf(key_file, OVERLAP_HEADING OVERLAP_VERSION "%lld\n%s%s%s", (long long)until,
                         member_text(texts, "former.pem"), member_text(texts, "former.key"),
                         member_text(texts, "link.pem"));
}

/* An overlap that is still running goes on, since some roles may have reloaded neither renewal. */
static bool add_overlaps(const struct renewal *renewal, enum role_id role, json_t *files, struct error *error)
{
    const char *key = file_of(renewal->present, role, "key");
    AUTO_OVERLAPS earlier = {0};
    AUTO_CREDENTIAL former = {0};
    AUTO_CREDENTIAL issuer = {0};
    if (!overlaps_parse(key, &earlier, error) ||
        !credential_parse(file_of(renewal->present, role, "pem"), key, &former, error) ||
        !credential_parse(member_text(renewal->present, "ca.pem"), NULL, &issuer, error))
        return false;
    AUTO_WIPED text = {0};
    buffer_append_text(&text, file_of(files, role, "key"));
    size_t count = 1;
    for (const struct overlap *overlap = earlier.items; overlap < earlier.items + earlier.count; overlap++) {
        time_t until = MIN(overlap->until, renewal->until);
        if (X509_cmp_current_time(X509_get0_notAfter(overlap->link.certificate)) <= 0)
            continue;
        if (++count > LIMIT_OVERLAPS)
            return fail(error, "%d renewals overlap already: wait for the first to end, or give --overlap 0",
                        LIMIT_OVERLAPS);
        if (!append_overlap(renewal, &overlap->former, overlap->link.certificate, until, &text, error))
            return false;
    }
    if (!append_overlap(renewal, &former, issuer.certificate, renewal->until, &text, error))
        return false;
    AUTO_FREE char *name = text_format("%s.key", role_name(role));
    json_t *replaced = json_object_get(files, name);
    sodium_memzero((char *)json_string_value(replaced), json_string_length(replaced));
    json_object_set_new(files, name, json_stringn(text.data, text.length));
    return true;
}

json_t *pki_issue(const struct manifest *manifest, const json_t *present, struct pki_terms terms, time_t *overlap_end,
                  struct error *error)
{
    char fresh[SESSION_ID_SIZE];
    identity_new_session(fresh);
    struct claim claim;
    CLEANUP(renewal_free)
    struct renewal renewal = {present, .now = time(NULL), .grace = MIN(SKEW_SECONDS, terms.overlap_seconds)};
    renewal.until = MIN(renewal.now + terms.overlap_seconds, usable_until(manifest, present, &claim) - renewal.grace);
    *overlap_end = renewal.until > renewal.now ? renewal.until : 0;
    if (!*overlap_end)
        return identity_issue(manifest, fresh, terms.seconds, error);
    /* A link's subject and issuer must differ, so this CA is not named after the session. */
    AUTO_FREE char *name = text_format("SHarness session CA %s", fresh);
    struct certificate_request request = {.common_name = name, .seconds = terms.seconds, .signs_links = true};
    if (!credential_issue(NULL, &request, &renewal.authority, error))
        return NULL;
    AUTO_IDENTITY *files = identity_issue_by(&renewal.authority, manifest, claim.session, terms.seconds, error);
    for (enum role_id role = ROLE_LAUNCHER; files && role < ROLE_COUNT; role++)
        if (is_holder(manifest, role) && !add_overlaps(&renewal, role, files, error))
            return NULL;
    return TAKE(files);
}
