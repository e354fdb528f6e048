/* An inventory is a map, in memory and in its file. */
#include "workspace/undo/inventory.h"

#include "base/text.h"
#include "tests/unit/unit.h"
#include "workspace/disk.h"

enum { PATHS = 5000 };

TEST(test_it_agrees_with_a_map_and_each_reads_the_others_file)
{
    char folder[] = "/tmp/sharness-inventory-XXXXXX";
    AUTO_FREE char *real = realpath(mkdtemp(folder), NULL);
    AUTO_FREE char *file = text_format("%s/file", real);
    AUTO_INVENTORY inventory = {0};
    AUTO(json_t) *map = map_new();
    assert_null(inventory_get(&inventory, "/0"));
    assert_null(inventory_next(&inventory, NULL));
    for (unsigned i = 0; i < PATHS + PATHS / 2; i++) {
        AUTO_FREE char *path = text_format("/%u", i % PATHS);
        AUTO_FREE char *text = text_format("%.0u", i % 7);
        inventory_set(&inventory, path, text);
        map_set(map, path, text);
    }
    assert_true(inventory_save(&inventory, file));
    AUTO(json_t) *loaded_map = map_load(file);
    assert_true(json_equal(map, loaded_map));

    AUTO_INVENTORY loaded = {0};
    assert_true(map_save(file, map));
    inventory_load(&loaded, file);
    assert_true(disk_remove(real));
    size_t count = 0;
    for (const char *path = NULL; (path = inventory_next(&inventory, path)); count++) {
        assert_string_equal(inventory_text(path), member_text(map, path));
        assert_string_equal(inventory_text(path), inventory_get(&loaded, path));
    }
    assert_int_equal(count, PATHS);
    assert_null(inventory_get(&loaded, "/absent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_it_agrees_with_a_map_and_each_reads_the_others_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
