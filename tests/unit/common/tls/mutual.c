#include "tests/unit/unit.h"

#include "base/process.h"
#include "base/text.h"
#include "tls/mutual.h"

#include <string.h>

#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POLICY "{\"policy\": {\"pbp\": 1, \"id\": \"p\", \"files\": {}, \"network\": \"none\"}}"

static const struct manifest *make_manifest(const char *id)
{
    AUTO_FREE char *text = text_format(
        "{\"pbp_manifest\": 1, \"id\": \"%s\", \"edges\": [[\"app\", \"fs\"], [\"net\", \"kms\"]],"
        "\"app\": " POLICY ", \"components\": {\"fs\": " POLICY ", \"net\": " POLICY ", \"kms\": " POLICY "}}",
        id);
    struct error error;
    AUTO(json_t) *json = document_parse(text, strlen(text), &error);
    const struct manifest *manifest = manifest_from_json(json, &error);
    assert_non_null(manifest);
    return manifest;
}

TEST(a_claim_needs_one_role_name_and_one_hash)
{
    static const struct {
        const char *name, *unit;
        enum role_id role;
    } rows[] = {
        {"URI:spiffe://s/fs", DIGITS, ROLE_FS},
        {"URI:spiffe://s/launcher", DIGITS, ROLE_LAUNCHER},
        {"URI:spiffe://s/fs", NULL},
        {"URI:spiffe://s/fs", "abc"},
        {"URI:spiffe://s/FS", DIGITS},
        {"URI:spiffe://s/fs/", DIGITS},
        {"URI:spiffe://s/x/fs", DIGITS},
        {"URI:spiffe://s/", DIGITS},
        {"URI:spiffe://fs", DIGITS},
        {"URI:https://s/fs", DIGITS},
        {"URI:spiffe://" DIGITS DIGITS "/fs", DIGITS},
        {"URI:spiffe://s/fs,URI:spiffe://s/kms", DIGITS},
        {"URI:spiffe://s/fs,DNS:fs", DIGITS},
        {"DNS:fs", DIGITS},
        {NULL, DIGITS},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_CREDENTIAL issued = {0};
        struct error error;
        struct claim claim;
        assert_true(credential_issue(NULL, &(struct certificate_request){"x", rows[i].unit, rows[i].name, 60}, &issued,
                                     &error));
        assert_row(claim_read(issued.certificate, &claim) == (rows[i].role != ROLE_NONE), i);
        assert_row(!rows[i].role || (claim.role == rows[i].role && text_equal(claim.session, "s") &&
                                     text_equal(claim.manifest, "sha256:" DIGITS)),
                   i);
    }
}

static struct claim claim_of(const struct manifest *manifest, enum role_id role)
{
    struct claim claim = {"session", role};
    memcpy(claim.manifest, manifest->hash, HASH_SIZE);
    return claim;
}

TEST(both_ends_allow_exactly_the_edges)
{
    AUTO_MANIFEST *manifest = make_manifest("m");
    for (enum role_id from = ROLE_LAUNCHER; from < ROLE_COUNT; from++)
        for (enum role_id to = ROLE_LAUNCHER; to < ROLE_COUNT; to++) {
            struct claim caller = claim_of(manifest, from), callee = claim_of(manifest, to);
            bool allowed = (from == ROLE_APP && to == ROLE_FS) || (from == ROLE_NET && to == ROLE_KMS) ||
                           (from == ROLE_LAUNCHER && (to == from || to == ROLE_FS || to == ROLE_NET || to == ROLE_KMS));
            assert_int_equal(!claim_refusal(manifest, &callee, &caller, ROLE_NONE), allowed);
            assert_int_equal(!claim_refusal(manifest, &caller, &callee, to), allowed);
        }
}

TEST(another_session_manifest_or_role_is_refused)
{
    AUTO_MANIFEST *manifest = make_manifest("m");
    struct claim own = claim_of(manifest, ROLE_LAUNCHER), peer = claim_of(manifest, ROLE_FS);
    assert_null(claim_refusal(manifest, &own, &peer, ROLE_FS));
    assert_non_null(strstr(claim_refusal(manifest, &own, &peer, ROLE_KMS), "another role"));
    peer.manifest[10] ^= 1;
    assert_non_null(strstr(claim_refusal(manifest, &own, &peer, ROLE_FS), "another manifest"));
    peer.session[0] ^= 1;
    assert_non_null(strstr(claim_refusal(manifest, &own, &peer, ROLE_FS), "another session"));
}

TEST(a_role_holds_no_key_but_its_own)
{
    static const struct {
        enum role_id role;
        const char *files;
    } rows[] = {
        {ROLE_APP, "app.key app.pem ca.pem"},
        {ROLE_KMS, "ca.pem kms.key kms.pem"},
        {ROLE_FS, "ca.pem filter.key fs.key fs.pem"},
        {ROLE_NET, "ca.pem filter.key intercept.key intercept.pem net.key net.pem"},
    };
    AUTO_MANIFEST *manifest = make_manifest("m");
    struct error error;
    AUTO_IDENTITY *files = identity_issue(manifest, "s", 60, &error);
    assert_null(json_object_get(files, "ca.key"));
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_IDENTITY *selected = identity_select(files, rows[i].role);
        AUTO_LIST names = {0};
        for (void *at = json_object_iter(selected); at; at = json_object_iter_next(selected, at))
            list_add(&names, json_object_iter_key(at));
        list_sort(&names);
        AUTO_FREE char *joined = list_join(&names, " ");
        assert_string_equal(joined, rows[i].files);
    }
}

static void assert_identity_refused(const struct manifest *manifest, const json_t *files, const char *cause)
{
    struct error error;
    assert_null(mutual_new(manifest, ROLE_FS, files, &error));
    assert_non_null(strstr(error.text, cause));
}

TEST(unfit_identity_files_are_refused_with_the_cause)
{
    AUTO_MANIFEST *manifest = make_manifest("m");
    AUTO_MANIFEST *other = make_manifest("other");
    struct error error;
    AUTO(json_t) *files = identity_issue(manifest, "s", 60, &error);
    AUTO(json_t) *expired = identity_issue(manifest, "s", -60, &error);
    struct mutual *mutual = mutual_new(manifest, ROLE_FS, files, &error);
    assert_non_null(mutual);
    mutual_free(mutual);

    assert_identity_refused(other, files, "issued for the manifest");
    assert_identity_refused(manifest, expired, "has expired");
    json_object_set(files, "ca.pem", json_object_get(expired, "ca.pem"));
    assert_identity_refused(manifest, files, "not issued by ca.pem");
    json_object_set(files, "fs.key", json_object_get(files, "kms.key"));
    assert_identity_refused(manifest, files, "not the certificate's own");
    json_object_set(files, "fs.pem", json_object_get(files, "kms.pem"));
    assert_identity_refused(manifest, files, "not a certificate for the role fs");
}

static int status_of_first_connection(const struct manifest *manifest, long seconds)
{
    struct error error;
    AUTO(json_t) *files = identity_issue(manifest, "s", seconds, &error);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        struct mutual *mutual = mutual_defer(manifest, ROLE_FS, files);
        _exit(!SSL_get_certificate(mutual_accept(mutual)));
    }
    return process_wait(child);
}

TEST(deferred_files_are_checked_at_the_first_connection)
{
    AUTO_MANIFEST *manifest = make_manifest("m");
    assert_int_equal(status_of_first_connection(manifest, 60), 0);
    assert_int_equal(status_of_first_connection(manifest, -60), EXIT_REFUSED);
}

int main(void)
{
    tls_initialise();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claim_needs_one_role_name_and_one_hash),
        cmocka_unit_test(both_ends_allow_exactly_the_edges),
        cmocka_unit_test(another_session_manifest_or_role_is_refused),
        cmocka_unit_test(a_role_holds_no_key_but_its_own),
        cmocka_unit_test(unfit_identity_files_are_refused_with_the_cause),
        cmocka_unit_test(deferred_files_are_checked_at_the_first_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
