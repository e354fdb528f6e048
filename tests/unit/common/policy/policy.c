/* Policy v0's rules from tables, and the property that a layer can only narrow. */
#include "tests/unit/unit.h"

#include "base/text.h"
#include "policy/policy.h"

#include <string.h>

/* The problems of a minimal policy in which the members of `change` are replaced. */
static char *problems_after(const char *change)
{
    struct error error;
    AUTO(json_t) *json = json_pack("{s:i, s:s, s:{}, s:s}", "pbp", 1, "id", "x", "files", "network", "none");
    AUTO(json_t) *members = document_parse(change, strlen(change), &error);
    assert_int_equal(json_object_update(json, members), 0);
    AUTO_LIST problems = {0};
    schema_check(&shape_policy, json, &problems);
    return list_join(&problems, "\n");
}

TEST(test_each_rule)
{
    static const char *const rows[][2] = {
        {"{}", ""},
        {"{\"notes\": \"\\u0000\\n\", \"layer\": \"\", \"process\": {}}", ""},
        {"{\"files\": {\"read\": [\"/\", \"/...\", \"/.a/..b\", \"/a b/\\u0085\"]}}", ""},
        {"{\"network\": {\"connect_tcp_ports\": [1, 65535, 1]}}", ""},
        {"{\"process\": {\"max_pids\": -0, \"max_memory_mb\": 9007199254740991}}", ""},
        {"{\"pbp\": true}", "$.pbp: must be the integer 1"},
        {"{\"pbp\": 1.0}", "$.pbp: must be the integer 1, written without"},
        {"{\"pbp\": \"1\"}", "$.pbp: must be the integer 1"},
        {"{\"id\": \"\"}", "$.id: must not be empty"},
        {"{\"id\": \"a\\u007f\"}", "$.id: contains a control"},
        {"{\"id\": \"a\\u0000b\"}", "$.id: contains a control"},
        {"{\"notes\": null}", "$.notes: must be a string"},
        {"{\"files\": []}", "$.files: must be a JSON object"},
        {"{\"files\": {\"read\": \"/usr\"}}", "$.files.read: must be a list"},
        {"{\"files\": {\"deny\": []}}", "$.files.deny: unknown key"},
        {"{\"files\": {\"exec\": [\"/a\", \"/a/\"]}}", "$.files.exec[1]: '/a/' is not normalised"},
        {"{\"files\": {\"exec\": [\"//\"]}}", "$.files.exec[0]: '//' is not normalised"},
        {"{\"files\": {\"exec\": [\"/a/.\"]}}", "$.files.exec[0]: '/a/.' is not normalised"},
        {"{\"files\": {\"exec\": [\"/..\"]}}", "$.files.exec[0]: '/..' is not normalised"},
        {"{\"files\": {\"write\": [\"~/a\"]}}", "$.files.write[0]: '~/a' must be an absolute"},
        {"{\"network\": \"none\\u0000\"}", "$.network: must be \"none\""},
        {"{\"network\": null}", "$.network: must be \"none\""},
        {"{\"network\": {}}", "$.network: the key \"connect_tcp_ports\" is required"},
        {"{\"network\": {\"connect_tcp_ports\": [0]}}", "$.network.connect_tcp_ports[0]: must be an integer"},
        {"{\"process\": {\"no_new_privs\": 1}}", "$.process.no_new_privs: must be true"},
        {"{\"process\": {\"max_pids\": -1}}", "$.process.max_pids: must be an integer"},
        {"{\"process\": {\"max_pids\": false}}", "$.process.max_pids: must be an integer"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *problems = problems_after(rows[i][0]);
        assert_row(*rows[i][1] ? text_starts(problems, rows[i][1]) : !*problems, i);
    }
}

TEST(test_an_id_is_counted_in_characters)
{
    AUTO_BUFFER id = {0};
    for (int count = 1; count <= 201; count++) {
        buffer_append_text(&id, "\xf0\x9f\x94\x92");
        AUTO_FREE char *change = text_format("{\"id\": \"%s\"}", id.data);
        AUTO_FREE char *problems = problems_after(change);
        assert_int_equal(*problems == '\0', count <= 200);
    }
}

/* Names that are prefixes of each other, and that sort on either side of '/'. */
static const char *const paths[] = {"/",      "/a", "/a/b", "/a/b/c", "/a/b-c",  "/a-b", "/a-b/c", "/ab",      "/a/c",
                                    "/a.b/c", "/b", "/b/a", "/work",  "/work/a", "/a b", "/a/b/d", "/\xc3\xa9"};
enum { MOST_LAYERS = 4, PORTS = 5 };

static unsigned pick(unsigned *seed, size_t choices)
{
    return (unsigned)rand_r(seed) / 16 % (unsigned)choices;
}

static json_t *random_paths(unsigned *seed)
{
    json_t *list = json_array();
    for (unsigned left = pick(seed, 6); left; left--)
        json_array_append_new(list, json_string(paths[pick(seed, COUNT(paths))]));
    return list;
}

static json_t *random_policy(unsigned *seed)
{
    json_t *process = json_object(), *network = json_string("none");
    if (pick(seed, 2))
        json_object_set_new(process, "max_pids", json_integer(pick(seed, 4)));
    if (pick(seed, 2))
        json_object_set_new(process, "max_memory_mb", json_integer(pick(seed, 4)));
    if (pick(seed, 4)) {
        json_decref(network);
        network = json_pack("{s:[i,i]}", "connect_tcp_ports", 1 + pick(seed, PORTS), 1 + pick(seed, PORTS));
    }
    return json_pack("{s:i, s:s, s:{s:o, s:o, s:o}, s:o, s:o}", "pbp", 1, "id", "layer", "files", "read",
                     random_paths(seed), "write", random_paths(seed), "exec", random_paths(seed), "network", network,
                     "process", process);
}

/* One bit for each question that can be put to a policy. */
struct answers {
    uint64_t files, others;
};

static struct answers ask(const json_t *layers)
{
    AUTO_LIST problems = {0};
    assert_true(schema_check(&shape_layers, layers, &problems));
    AUTO_POLICY policy = {0};
    policy_from_json(layers, &policy);
    struct answers answers = {.others = policy.network};
    for (size_t i = 0; i < COUNT(paths); i++) {
        unsigned writes = paths_include(&policy.write, paths[i]), runs = paths_include(&policy.exec, paths[i]);
        answers.files =
            answers.files << 3 | writes << 2 | runs << 1 | writes | runs | paths_include(&policy.read, paths[i]);
    }
    for (unsigned number = 1; number <= PORTS; number++) {
        answers.others = answers.others << 1 | port_set_has(&policy.ports, number);
        answers.others = answers.others << 1 | (policy.max_pids == NO_CAP || policy.max_pids >= number);
        answers.others = answers.others << 1 | (policy.max_memory_mb == NO_CAP || policy.max_memory_mb >= number);
    }
    return answers;
}

TEST(test_layers_allow_exactly_what_each_allows)
{
    unsigned seed = 7, nonempty = 0;
    for (int round = 0; round < 1500; round++) {
        AUTO(json_t) *layers = json_array();
        struct answers expected = {UINT64_MAX, UINT64_MAX};
        for (unsigned left = 2 + pick(&seed, MOST_LAYERS - 1); left; left--) {
            json_t *layer = random_policy(&seed);
            struct answers alone = ask(layer);
            expected = (struct answers){expected.files & alone.files, expected.others & alone.others};
            json_array_append_new(layers, layer);
        }
        AUTO_POLICY composed = {0};
        policy_from_json(layers, &composed);
        AUTO(json_t) *printed = policy_to_json(&composed);
        const struct answers found[] = {ask(layers), ask(printed)};
        assert_memory_equal(&found[0], &expected, sizeof expected);
        assert_memory_equal(&found[1], &expected, sizeof expected);
        nonempty += expected.files != 0;
    }
    assert_true(nonempty > 750);
}

TEST(test_a_list_of_layers_is_bounded)
{
    unsigned seed = 1;
    AUTO(json_t) *layers = json_array();
    for (int count = 0; count <= LIMIT_POLICY_LAYERS + 1; count++) {
        AUTO_LIST problems = {0};
        assert_int_equal(schema_check(&shape_layers, layers, &problems), count >= 1 && count <= LIMIT_POLICY_LAYERS);
        json_array_append_new(layers, random_policy(&seed));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_rule),
        cmocka_unit_test(test_an_id_is_counted_in_characters),
        cmocka_unit_test(test_layers_allow_exactly_what_each_allows),
        cmocka_unit_test(test_a_list_of_layers_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
