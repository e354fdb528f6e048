/* The installed library's interface. Only this file's functions are exported. */
#include "sharness/policy.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/policy.h"

#include <string.h>

_Static_assert(SHARNESS_HASH_SIZE == HASH_SIZE, "the public size is the real one");

struct sharness_policy {
    json_t *json;
    struct policy rules;
    struct buffer canonical;
};

static void hand_over(const struct list *problems, char **text)
{
    AUTO_LIST lines = {0};
    for (size_t i = 0; text && i < problems->count; i++)
        list_adopt(&lines, text_printable(problems->items[i], strlen(problems->items[i])));
    if (text)
        *text = lines.count ? list_join(&lines, "\n") : NULL;
}

static json_t *parse(const char *text, size_t length, struct list *problems)
{
    struct error error;
    error_set(&error, "is larger than the limit of %zu bytes", LIMIT_DOCUMENT_BYTES);
    json_t *json = length <= LIMIT_DOCUMENT_BYTES ? document_parse(text, length, &error) : NULL;
    if (!json)
        list_add(problems, error.text);
    return json;
}

static struct sharness_policy *wrap(json_t *valid)
{
    struct sharness_policy *policy = allocate(sizeof *policy);
    struct error error;
    policy->json = json_incref(valid);
    policy_from_json(valid, &policy->rules);
    if (!document_canonical(valid, &policy->canonical, &error))
        abort(); /* policy_from_json has just hashed it */
    return policy;
}

struct sharness_policy *sharness_policy_parse(const char *text, size_t length, char **problems)
{
    AUTO_LIST found = {0};
    AUTO(json_t) *json = parse(text, length, &found);
    bool valid = json && schema_check(&shape_policy, json, &found);
    hand_over(&found, problems);
    return valid ? wrap(json) : NULL;
}

struct sharness_policy *sharness_policy_intersect(const struct sharness_policy *first,
                                                  const struct sharness_policy *second)
{
    AUTO(json_t) *layers = must(json_array());
    json_t *parts[] = {first->json, second->json};
    for (size_t i = 0; i < COUNT(parts); i++)
        (json_is_array(parts[i]) ? json_array_extend : json_array_append)(layers, parts[i]);
    return json_array_size(layers) <= LIMIT_POLICY_LAYERS ? wrap(layers) : NULL;
}

void sharness_policy_free(struct sharness_policy *policy)
{
    if (!policy)
        return;
    json_decref(policy->json);
    policy_free(&policy->rules);
    buffer_free(&policy->canonical);
    free(policy);
}

const char *sharness_policy_id(const struct sharness_policy *policy)
{
    return policy->rules.id;
}

const char *sharness_policy_hash(const struct sharness_policy *policy)
{
    return policy->rules.hash;
}

const char *sharness_policy_canonical(const struct sharness_policy *policy)
{
    return buffer_text(&policy->canonical);
}

bool sharness_policy_allows_path(const struct sharness_policy *policy, enum sharness_access access, const char *path)
{
    const struct policy *rules = &policy->rules;
    if (!path_is_normal(path))
        return false;
    bool writes = paths_include(&rules->write, path), runs = paths_include(&rules->exec, path);
    if (access == SHARNESS_READ)
        return writes || runs || paths_include(&rules->read, path);
    return (access == SHARNESS_WRITE && writes) || (access == SHARNESS_EXEC && runs);
}

bool sharness_policy_allows_port(const struct sharness_policy *policy, unsigned port)
{
    return port <= UINT16_MAX && port_set_has(&policy->rules.ports, port);
}

int64_t sharness_policy_max_memory_mb(const struct sharness_policy *policy)
{
    return policy->rules.max_memory_mb == NO_CAP ? SHARNESS_NO_CAP : policy->rules.max_memory_mb;
}

int64_t sharness_policy_max_pids(const struct sharness_policy *policy)
{
    return policy->rules.max_pids == NO_CAP ? SHARNESS_NO_CAP : policy->rules.max_pids;
}

bool sharness_document_hash(const char *text, size_t length, char hash[SHARNESS_HASH_SIZE], char **problem)
{
    AUTO_LIST found = {0};
    AUTO(json_t) *json = parse(text, length, &found);
    struct error error;
    if (json && !document_hash(json, hash, &error))
        list_add(&found, error.text);
    hand_over(&found, problem);
    return !found.count;
}
