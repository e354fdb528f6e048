#include "tests/unit/unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "tests/support/manifests.h"
#include "tls/resumption.h"

enum outcome { REFUSED, FULL, RESUMED };

static time_t now = 2000000000, callee_lag;

/* OpenSSL reads this clock too. */
time_t time(time_t *result) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    if (result)
        *result = now;
    return now;
}

struct roles {
    const struct manifest *manifest;
    json_t *files;
    struct mutual *app, *bash, *net;
};

static struct roles start_roles(long seconds)
{
    struct error error;
    struct roles roles = {manifest_with("{'edges': [['app', 'net'], ['app', 'bash'], ['bash', 'net']]}")};
    roles.files = must(identity_issue(roles.manifest, "s", seconds, &error));
    roles.app = must(mutual_new(roles.manifest, ROLE_APP, roles.files, &error));
    roles.bash = must(mutual_new(roles.manifest, ROLE_BASH, roles.files, &error));
    roles.net = must(mutual_new(roles.manifest, ROLE_NET, roles.files, &error));
    return roles;
}

static void stop_roles(struct roles *roles)
{
    mutual_free(roles->app);
    mutual_free(roles->bash);
    mutual_free(roles->net);
    json_decref(roles->files);
    manifest_release(roles->manifest);
}

#define AUTO_ROLES CLEANUP(stop_roles) struct roles

/* Each end sends a byte and reads the other's. Neither says goodbye. */
static enum outcome meet(SSL *client, SSL *server)
{
    BIO *near, *far;
    assert_true(BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    for (int turn = 0; turn < 2; turn++) {
        SSL_do_handshake(client);
        now -= callee_lag;
        SSL_do_handshake(server);
        now += callee_lag;
    }
    char byte = 0;
    if (SSL_write(client, "a", 1) != 1 || SSL_read(server, &byte, 1) != 1 || SSL_write(server, "b", 1) != 1 ||
        SSL_read(client, &byte, 1) != 1)
        return REFUSED;
    assert_int_equal(SSL_session_reused(client), SSL_session_reused(server));
    return SSL_session_reused(server) ? RESUMED : FULL;
}

static enum outcome call(SSL *client, SSL *server)
{
    enum outcome outcome = meet(client, server);
    SSL_free(client);
    SSL_free(server);
    return outcome;
}

static enum outcome call_net(const struct roles *roles)
{
    return call(resumption_connect(roles->app, ROLE_NET, NULL), resumption_accept(roles->net));
}

TEST(a_resumed_connection_has_its_callers_role_and_its_own_label)
{
    AUTO_ROLES roles = start_roles(1000);
    static const char *const labels[] = {"admin", "admin", "develop", NULL, NULL, "build"};
    for (size_t i = 0; i < COUNT(labels); i++) {
        AUTO(SSL) *client = resumption_connect(i % 2 ? roles.app : roles.bash, ROLE_NET, labels[i]);
        AUTO(SSL) *server = resumption_accept(roles.net);
        assert_row(meet(client, server) == (i < 2 ? FULL : RESUMED), i);
        assert_row(mutual_peer(server) == (i % 2 ? ROLE_APP : ROLE_BASH) && mutual_peer(client) == ROLE_NET, i);
        const char *label = SSL_get_servername(server, TLSEXT_NAMETYPE_host_name);
        assert_row(labels[i] ? text_equal(label, labels[i]) : !label, i);
    }
}

TEST(both_ends_must_ask_for_it)
{
    AUTO_ROLES roles = start_roles(1000);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(call(mutual_connect(roles.app, ROLE_NET, NULL), resumption_accept(roles.net)), FULL);
        assert_int_equal(call(resumption_connect(roles.app, ROLE_BASH, NULL), mutual_accept(roles.bash)), FULL);
    }
}

TEST(a_session_with_one_role_does_not_let_it_pose_as_another)
{
    AUTO_ROLES roles = start_roles(1000);
    assert_int_equal(call_net(&roles), FULL);
    assert_int_equal(call(resumption_connect(roles.app, ROLE_BASH, NULL), resumption_accept(roles.net)), REFUSED);
    assert_int_equal(call_net(&roles), RESUMED);
}

TEST(a_reload_at_either_end_ends_it)
{
    for (int end = 0; end < 2; end++) {
        AUTO_ROLES roles = start_roles(1000);
        struct error error;
        AUTO(json_t) *renewed = identity_issue(roles.manifest, "s", 1000, &error);
        assert_int_equal(call_net(&roles), FULL);
        assert_int_equal(call_net(&roles), RESUMED);
        assert_true(mutual_reload(end ? roles.app : roles.net, renewed, &error));
        assert_int_equal(call_net(&roles), REFUSED);
        assert_true(mutual_reload(end ? roles.net : roles.app, renewed, &error));
        assert_int_equal(call_net(&roles), FULL);
    }
}

TEST(it_ends_in_the_second_in_which_a_certificate_does)
{
    AUTO_ROLES roles = start_roles(30);
    assert_int_equal(call_net(&roles), FULL);
    now += 29;
    assert_int_equal(call_net(&roles), RESUMED);
    assert_int_equal(call(mutual_connect(roles.app, ROLE_NET, NULL), mutual_accept(roles.net)), FULL);
    now++;
    assert_int_equal(call_net(&roles), REFUSED);
}

/* A caller that offers a session for longer than it should gains nothing. */
TEST(the_callee_keeps_its_own_time)
{
    AUTO_ROLES roles = start_roles(1000);
    assert_int_equal(call_net(&roles), FULL);
    now += RESUMPTION_SECONDS - 1;
    assert_int_equal(call_net(&roles), RESUMED);
    SSL *late = resumption_connect(roles.app, ROLE_NET, NULL);
    now++;
    assert_int_equal(call(late, resumption_accept(roles.net)), FULL);
    assert_int_equal(call_net(&roles), RESUMED);
    callee_lag = 1;
    assert_int_equal(call_net(&roles), FULL);
    callee_lag = 0;
}

TEST(a_session_that_the_callee_has_dropped_is_replaced)
{
    AUTO_ROLES roles = start_roles(1000);
    assert_int_equal(call_net(&roles), FULL);
    for (int other = 0; other < 40; other++)
        assert_int_equal(call(mutual_connect(roles.bash, ROLE_NET, NULL), resumption_accept(roles.net)), FULL);
    assert_int_equal(call_net(&roles), FULL);
    assert_int_equal(call_net(&roles), RESUMED);
}

int main(void)
{
    tls_initialise();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resumed_connection_has_its_callers_role_and_its_own_label),
        cmocka_unit_test(both_ends_must_ask_for_it),
        cmocka_unit_test(a_session_with_one_role_does_not_let_it_pose_as_another),
        cmocka_unit_test(a_reload_at_either_end_ends_it),
        cmocka_unit_test(it_ends_in_the_second_in_which_a_certificate_does),
        cmocka_unit_test(the_callee_keeps_its_own_time),
        cmocka_unit_test(a_session_that_the_callee_has_dropped_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
