#include "cli/manifest/changes.h"
#include "cli/manifest/file.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

static unsigned below(unsigned *seed, unsigned bound)
{
    return (unsigned)rand_r(seed) % bound;
}

/* Few distinct values, so that two documents often nearly agree. */
static json_t *random_value(unsigned *seed, int depth)
{
    static const char *const words[] = {"policy", "a", "", "é\"\n",
                                        "a long text that makes a line too wide to be flat"};
    unsigned kind = below(seed, depth ? 6 : 2);
    if (kind < 2)
        return kind ? json_integer(below(seed, 2)) : json_string(words[below(seed, COUNT(words))]);
    json_t *container = kind < 4 ? json_array() : json_object();
    for (unsigned left = below(seed, 4); left; left--) {
        json_t *member = random_value(seed, depth - 1);
        if (json_is_array(container))
            json_array_append_new(container, member);
        else
            json_object_set_new(container, words[below(seed, COUNT(words))], member);
    }
    return container;
}

static void test_a_diff_is_empty_only_for_equal_documents(void **state)
{
    (void)state;
    size_t equal = 0;
    for (unsigned round = 0, seed = 1; round < 20000; round++) {
        AUTO(json_t) *before = json_pack("{s:{s:o}}", "app", "policy", random_value(&seed, 2));
        AUTO(json_t) *after = json_pack("{s:{s:o}}", "app", "policy", random_value(&seed, 2));
        AUTO(json_t) *changes = changes_between(before, after);
        assert_int_equal(json_array_size(changes) == 0, json_equal(before, after));
        equal += (size_t)json_equal(before, after);
    }
    assert_in_range(equal, 100, 10000);
}

static void test_the_layout_loses_nothing_and_is_stable(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 2; round < 2000; round++) {
        AUTO(json_t) *value = json_pack("[o]", random_value(&seed, 5));
        AUTO_BUFFER first = {0};
        AUTO_BUFFER second = {0};
        manifest_format(value, &first);
        AUTO(json_t) *again = json_loads(first.data, 0, NULL);
        assert_true(json_equal(value, again));
        manifest_format(again, &second);
        assert_string_equal(first.data, second.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_diff_is_empty_only_for_equal_documents),
        cmocka_unit_test(test_the_layout_loses_nothing_and_is_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
