/* What a running session allows beyond its manifest. */
#include "manifest/ruleset.h"

static json_t *section_of(const struct manifest *manifest, enum role_id role)
{
    return json_object_get(json_object_get(manifest->json, "components"), role_name(role));
}

static json_t *missing_from(const json_t *before, const json_t *values)
{
    json_t *missing = json_array();
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!array_holds(before, json_array_get(values, i)))
            json_array_append(missing, json_array_get(values, i));
    return missing;
}

static void add_each(json_t *gains, const char *key, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        json_array_append_new(gains, json_pack("{s:[O]}", key, json_array_get(values, i)));
}

/* A preset's rows stay together. */
static void add_hosts(json_t *gains, const json_t *before, const json_t *after)
{
    AUTO(json_t) *rows = missing_from(json_object_get(before, "hosts"), json_object_get(after, "hosts"));
    AUTO(json_t) *presets = presets_load();
    const char *name;
    json_t *preset;
    json_object_foreach (presets, name, preset) {
        AUTO(json_t) *taken = json_array();
        for (size_t i = 0; i < json_array_size(preset); i++)
            if (edit_remove(rows, json_array_get(preset, i)))
                json_array_append(taken, json_array_get(preset, i));
        if (json_array_size(taken))
            json_array_append_new(gains, json_pack("{s:O}", "hosts", taken));
    }
    add_each(gains, "hosts", rows);
}

static void add_model_use(json_t *gains, const json_t *before, const json_t *after)
{
    static const char *const lists[] = {"models", "server_tools"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        AUTO(json_t) *values = missing_from(json_object_get(before, lists[i]), json_object_get(after, lists[i]));
        add_each(gains, lists[i], values);
    }
    const char *name;
    json_t *pin;
    json_object_foreach (json_object_get(after, "tools"), name, pin)
        if (!json_equal(pin, json_object_get(json_object_get(before, "tools"), name)))
            json_array_append_new(gains, json_pack("{s:[s]}", "tools", name));
}

static json_t *json_ports(const struct port_list *ports)
{
    json_t *numbers = json_array();
    for (size_t i = 0; i < ports->count; i++)
        json_array_append_new(numbers, json_integer(ports->items[i]));
    return numbers;
}

static json_t *grants_of(const struct guest_rules *guest)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "read", json_list(&guest->policy.read), "write",
                     json_list(&guest->policy.write), "exec", json_list(&guest->policy.exec), "publish_ports",
                     json_ports(&guest->grants.publish_ports), "host_ports", json_ports(&guest->grants.host_ports));
}

/* One rule set for each path or port, which names the guests that have gained it. */
static void add_guest(json_t *gains, const struct guest_rules *before, const struct guest_rules *after,
                      const char *profile)
{
    AUTO(json_t) *had = grants_of(before);
    AUTO(json_t) *has = grants_of(after);
    const char *key;
    json_t *values;
    json_object_foreach (has, key, values) {
        AUTO(json_t) *gained = missing_from(json_object_get(had, key), values);
        for (size_t i = 0; i < json_array_size(gained); i++) {
            json_t *value = json_array_get(gained, i);
            size_t at = 0;
            while (at < json_array_size(gains) && !array_holds(json_object_get(json_array_get(gains, at), key), value))
                at++;
            if (at == json_array_size(gains))
                json_array_append_new(gains, json_pack("{s:[O]}", key, value));
            edit_add(json_array_get(gains, at), profile ? "profiles" : "callers",
                     json_string(profile ? profile : "app"));
        }
    }
}

json_t *ruleset_gains(const struct manifest *start, const struct manifest *now)
{
    json_t *gains = json_array();
    add_guest(gains, &start->app.guest, &now->app.guest, NULL);
    for (size_t i = 0; i < now->bash.profiles.count; i++)
        add_guest(gains, &start->bash.profiles.items[i].guest, &now->bash.profiles.items[i].guest,
                  now->bash.profiles.items[i].name);
    add_model_use(gains, section_of(start, ROLE_LLM), section_of(now, ROLE_LLM));
    add_hosts(gains, section_of(start, ROLE_NET), section_of(now, ROLE_NET));
    return gains;
}
