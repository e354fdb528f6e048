/* Fills the structs of rules.h from a checked manifest. Texts stay in its JSON. */
#include "base/memory.h"
#include "base/text.h"
#include "manifest/sections.h"

struct manifest_part {
    struct manifest_part *next;
    struct policy *policy; /* to be freed with it, or NULL */
    max_align_t memory[];
};

void *store_allocate(void *manifest, size_t count, size_t size)
{
    struct manifest *owner = manifest;
    struct manifest_part *part = allocate(sizeof *part + count * size);
    part->next = owner->parts;
    owner->parts = part;
    return part->memory;
}

/* The newest first, since a policy may lie in an older part. */
void store_free(struct manifest *manifest)
{
    while (manifest->parts) {
        AUTO_FREE struct manifest_part *part = manifest->parts;
        manifest->parts = part->next;
        if (part->policy)
            policy_free(part->policy);
    }
}

#define UNUSED __attribute__((unused))
#define STORE(name)                                                                                                    \
    void name(UNUSED void *manifest, UNUSED const struct field *field, const json_t *value, void *member)

STORE(store_text)
{
    *(const char **)member = json_string_value(value);
}

STORE(store_json)
{
    *(const json_t **)member = value;
}

STORE(store_flag)
{
    *(bool *)member = json_is_true(value);
}

STORE(store_number)
{
    *(int64_t *)member = value ? json_integer_value(value) : ABSENT;
}

STORE(store_choice)
{
    for (unsigned i = 0; field->shape->choices[i]; i++)
        if (text_equal(field->shape->choices[i], json_string_value(value)))
            *(unsigned *)member = i;
}

/* A text alone is a list of one. */
STORE(store_texts)
{
    struct list *list = member;
    list->count = json_is_string(value) ? 1 : json_array_size(value);
    list->items = store_allocate(manifest, list->count + 1, sizeof *list->items);
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = (char *)json_string_value(json_is_string(value) ? value : json_array_get(value, i));
}

STORE(store_narrowing)
{
    struct narrowing *narrowing = member;
    narrowing->is_given = value != NULL;
    store_texts(manifest, field, value, &narrowing->allowed);
}

STORE(store_ports)
{
    unsigned *ports = store_allocate(manifest, json_array_size(value), sizeof *ports);
    for (size_t i = 0; i < json_array_size(value); i++)
        ports[i] = (unsigned)json_integer_value(json_array_get(value, i));
    *(struct port_list *)member = (struct port_list){ports, json_array_size(value)};
}

STORE(store_policy)
{
    if (!value)
        return;
    policy_from_json(value, member);
    store_allocate(manifest, 0, 0);
    ((struct manifest *)manifest)->parts->policy = member;
}

STORE(store_object)
{
    for (const struct field *inner = field->shape->fields; inner->key; inner++)
        if (inner->store)
            inner->store(manifest, inner, json_object_get(value, inner->key), (char *)member + inner->offset);
}

STORE(store_rows)
{
    const struct field element = {.shape = field->shape->element};
    ROWS_OF(void) *rows = member;
    rows->count = json_array_size(value) + json_object_size(value);
    char *row = store_allocate(manifest, rows->count, field->row_size);
    rows->items = row;
    for (size_t i = 0; i < json_array_size(value); i++, row += field->row_size)
        store_object(manifest, &element, json_array_get(value, i), row);
    const char *name;
    json_t *object;
    json_object_foreach ((json_t *)value, name, object) {
        *(const char **)row = name;
        store_object(manifest, &element, object, row);
        row += field->row_size;
    }
}
