/* The person consents to what `manifest show` prints, so no key of the format may be left out of it. */
#include "tests/unit/unit.h"

#include "base/embed.h"
#include "base/text.h"
#include "cli/manifest/describe.h"

EMBEDDED(every_key_json);

struct search {
    json_t *root, *description;
    const struct field *field;
    bool was_found, made_a_difference;
};

static json_t *describe(json_t *json)
{
    struct error error;
    AUTO_MANIFEST *manifest = manifest_from_json(json, &error);
    return manifest ? describe_manifest(manifest, false) : json_null();
}

/* Takes the field out wherever it stands. A manifest that is refused without it counts as different. */
static void try_without(struct search *search, const struct shape *shape, json_t *value)
{
    const char *key;
    json_t *member;
    if (shape->element) {
        for (size_t i = 0; i < json_array_size(value); i++)
            try_without(search, shape->element, json_array_get(value, i));
        json_object_foreach (value, key, member)
            try_without(search, shape->element, member);
    }
    for (const struct field *field = shape->fields; field && field->key; field++) {
        AUTO(json_t) *present = json_incref(json_object_get(value, field->key));
        if (!present)
            continue;
        try_without(search, field->shape, present);
        if (field != search->field)
            continue;
        json_object_del(value, field->key);
        AUTO(json_t) *description = describe(search->root);
        json_object_set(value, field->key, present);
        search->was_found = true;
        search->made_a_difference |= !json_equal(description, search->description);
    }
}

static size_t check_fields(json_t *root, const struct shape *shape)
{
    size_t count = shape->element ? check_fields(root, shape->element) : 0;
    for (const struct field *field = shape->fields; field && field->key; field++) {
        AUTO(json_t) *description = describe(root);
        struct search search = {root, description, field};
        try_without(&search, &shape_manifest, root);
        bool is_remark = text_equal(field->key, "notes") && !field->store;
        assert_string_equal(search.was_found ? field->key : "not in tests/data/every-key.json", field->key);
        assert_string_equal(search.made_a_difference || is_remark ? field->key : "left out", field->key);
        count += 1 + check_fields(root, field->shape);
    }
    return count;
}

TEST(each_key_shows_in_the_description)
{
    AUTO(json_t) *root = json_loads(embedded_every_key_json, 0, NULL);
    assert_true(check_fields(root, &shape_manifest) > 90);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_key_shows_in_the_description)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
