/* The canonical form is a fixed point, and a valid policy composed with itself allows what it did. */
#include "policy/policy.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_canonical(const json_t *json)
{
    struct error error;
    AUTO_BUFFER first = {0};
    AUTO_BUFFER second = {0};
    if (!document_canonical(json, &first, &error))
        return;
    AUTO(json_t) *again = document_parse(first.data, first.length, &error);
    assert(again && json_equal(json, again));
    bool written = document_canonical(again, &second, &error);
    assert(written && strcmp(first.data, second.data) == 0);
}

static void check_same_cover(const struct list *left, const struct list *right)
{
    for (size_t i = 0; i < left->count; i++)
        assert(paths_include(right, left->items[i]));
    for (size_t i = 0; i < right->count; i++)
        assert(paths_include(left, right->items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO(json_t) *json = document_parse((const char *)data, size, &error);
    AUTO_LIST problems = {0};
    if (json)
        check_canonical(json);
    if (!json || !schema_check(&shape_policy, json, &problems))
        return 0;
    AUTO(json_t) *twice = json_pack("[O,O]", json, json);
    AUTO_POLICY alone = {0};
    AUTO_POLICY composed = {0};
    policy_from_json(json, &alone);
    policy_from_json(twice, &composed);
    check_same_cover(&alone.write, &composed.write);
    check_same_cover(&alone.exec, &composed.exec);
    AUTO(json_t) *printed = policy_to_json(&composed);
    bool valid = printed && schema_check(&shape_policy, printed, &problems);
    assert(valid && hash_is_wellformed(alone.hash) && strcmp(alone.hash, composed.hash) != 0);
    return 0;
}
