#include "tests/unit/unit.h"

#include "base/embed.h"
#include "base/text.h"
#include "manifest/agents.h"
#include "manifest/edit.h"
#include "tests/support/manifests.h"

EMBEDDED(every_key_json);

TEST(every_kind_of_value_reaches_its_member)
{
    struct error error;
    AUTO(json_t) *json = json_loads(embedded_every_key_json, 0, NULL);
    AUTO_MANIFEST *manifest = manifest_from_json(json, &error);
    const struct profile_rules *admin = manifest_profile(manifest, "admin");
    assert_string_equal(manifest_profile(manifest, NULL)->name, "develop");
    assert_true(admin->approve && admin->timeout_s == 600 && admin->guest.grants.host_ports.items[0] == 5433);
    assert_string_equal(admin->guest.env.set.items[0], "CHOSEN=a b");
    assert_string_equal(admin->guest.policy.read.items[0], "/work");
    assert_true(text_equal(manifest->app.kind, "claude-code") && manifest->llm.main.auth == AUTH_BEARER);
    assert_true(manifest->llm.tools.items[1].pins.count == 1 && manifest->llm.tools.items[2].pins.count == 2);
    assert_string_equal(manifest->net.hosts.items[0].inject.user, "robot");
    assert_true(manifest_secret(manifest, "vault1", true)->max_uses == 7 &&
                !manifest_secret(manifest, "vault1", false));
}

TEST(an_absent_key_grants_nothing_and_differs_from_an_empty_list)
{
    AUTO_MANIFEST *manifest = manifest_with("{'components': {'net': {'hosts': [{'host': 'a.test', 'paths': []}]}}}");
    const struct host_row *row = manifest->net.hosts.items;
    assert_true(row->paths.is_given && !row->methods.is_given && row->port == ABSENT && !row->inject.secret);
    assert_true(manifest->llm.token_budget == ABSENT && !manifest->llm.main.models.count && !manifest->fs.exec_bits);
    assert_null(manifest_profile(manifest, NULL));
}

TEST(the_apps_mount_follows_the_key_and_the_edge)
{
    static const struct {
        const char *edges, *fs;
        enum app_mount mount;
    } rows[] = {
        {"['app', 'fs']", "'mount': 'fuse'", MOUNT_FUSE},
        {"", "'mount': 'fuse'", MOUNT_READONLY},
        {"", "'mount': 'bind'", MOUNT_BIND},
        {"['app', 'fs']", "'mount': 'readonly'", MOUNT_READONLY},
        {"['app', 'fs']", "", MOUNT_READONLY},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_MANIFEST *manifest =
            manifest_with("{'edges': [%s], 'components': {'fs': {%s}}}", rows[i].edges, rows[i].fs);
        assert_row(manifest_app_mount(manifest) == rows[i].mount, i);
    }
    assert_int_equal(manifest_app_mount(&(struct manifest){0}), MOUNT_BIND);
}

TEST(a_holder_keeps_its_rules_when_the_owner_moves_on)
{
    const struct manifest *owned = manifest_with("{'components': {'llm': {'models': ['old']}}}");
    AUTO_MANIFEST *held = manifest_hold(owned);
    manifest_release(owned);
    owned = manifest_with("{'components': {'llm': {'models': ['new']}}}");
    assert_true(list_has(&held->llm.main.models, "old") && list_has(&owned->llm.main.models, "new"));
    manifest_release(owned);
}

TEST(kms_reads_its_own_section_under_the_hash_of_all)
{
    struct error error;
    AUTO(json_t) *json = json_loads(embedded_every_key_json, 0, NULL);
    AUTO_MANIFEST *whole = manifest_from_json(json, &error);
    AUTO_MANIFEST *part = manifest_read(json, &shape_manifest_for_kms, &error);
    assert_string_equal(part->hash, whole->hash);
    assert_memory_equal(part->edges, whole->edges, sizeof part->edges);
    assert_true(part->kms.secrets.count == 2 && whole->net.hosts.count == 4 && !part->net.hosts.count);
}

TEST(each_built_in_part_and_agent_is_found_by_its_name_alone)
{
    const char *name;
    json_t *value;
    assert_true(json_object_size(agents_built_in()) && json_object_size(setup_parts()));
    json_object_foreach ((json_t *)agents_built_in(), name, value)
        assert_true(json_equal(agent_built_in(name), value));
    json_object_foreach ((json_t *)setup_parts(), name, value) {
        AUTO_MANIFEST *manifest = manifest_with("{'setup': ['%s']}", name);
        assert_string_equal(manifest->setup.items[0], name);
    }
    const char *text = "{\n  \"a\": {\"b\": 1,\n    \"c\": 2}}";
    assert_non_null(embedded_find(text, "a"));
    assert_null(embedded_find(text, "b"));
    assert_null(embedded_find(text, "c"));
    assert_null(embedded_find(text, "a\": {\"b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_value_reaches_its_member),
        cmocka_unit_test(an_absent_key_grants_nothing_and_differs_from_an_empty_list),
        cmocka_unit_test(the_apps_mount_follows_the_key_and_the_edge),
        cmocka_unit_test(a_holder_keeps_its_rules_when_the_owner_moves_on),
        cmocka_unit_test(kms_reads_its_own_section_under_the_hash_of_all),
        cmocka_unit_test(each_built_in_part_and_agent_is_found_by_its_name_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
