#include "manifest/agents.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "manifest/edit.h"
#include "manifest/models.h"

#include <string.h>

EMBEDDED(agents_json);

const json_t *agents_built_in(void)
{
    static json_t *agents;
    if (!agents)
        agents = embedded_json(embedded_agents_json);
    return agents;
}

const json_t *agent_built_in(const char *name)
{
    static json_t *parsed;
    if (!parsed)
        parsed = must(json_object());
    const char *file = json_object_get(parsed, name) ? NULL : embedded_find(embedded_agents_json, name);
    if (file)
        json_object_set_new(parsed, name,
                            must(json_loads(file, JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, NULL)));
    return json_object_get(parsed, name);
}

const json_t *agent_of_app(const json_t *app)
{
    const json_t *own = json_object_get(app, "agent");
    const char *kind = member_text(app, "kind");
    return own ? own : agent_built_in(kind ? kind : AGENT_DEFAULT);
}

static const json_t *provider_with(const json_t *agent, const char *key, const char *value)
{
    size_t i;
    json_t *provider;
    json_array_foreach (json_object_get(agent, "providers"), i, provider)
        if (text_equal(member_text(provider, key), value))
            return provider;
    return NULL;
}

const json_t *agent_provider_named(const json_t *agent, const char *name)
{
    const json_t *named = provider_with(agent, "name", name);
    return named ? named : provider_with(agent, "api", name);
}

const json_t *agent_provider(const struct manifest *manifest, size_t index)
{
    const char *api = llm_api_names[llm_provider(&manifest->llm, index)->api];
    const json_t *named = provider_with(manifest->app.agent, "name", index ? NULL : manifest->app.provider);
    return text_equal(member_text(named, "api"), api) ? named : provider_with(manifest->app.agent, "api", api);
}

static char *fill_text(const char *text, const struct list *values)
{
    AUTO_BUFFER filled = {0};
    for (const char *open, *close; (open = strstr(text, "{{")) && (close = strstr(open, "}}")); text = close + 2) {
        open += strspn(open, "{") - 2;
        AUTO_FREE char *name = text_slice(open + 2, (size_t)(close - open - 2));
        bool quotes = text_ends(name, "|json");
        name[strlen(name) - (quotes ? strlen("|json") : 0)] = '\0';
        const char *value = environment_get(values, name);
        if (!value)
            return NULL;
        AUTO(json_t) *string = json_text(value);
        AUTO_FREE char *quoted = must(json_dumps(string, JSON_ENCODE_ANY));
        buffer_printf(&filled, "%.*s%s", (int)(open - text), text, quotes ? quoted : json_string_value(string));
    }
    buffer_append_text(&filled, text);
    return buffer_take(&filled);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
json_t *agent_fill(const json_t *template, const struct list *values)
{
    if (json_is_string(template)) {
        AUTO_FREE char *text = fill_text(json_string_value(template), values);
        return text ? json_text(text) : NULL;
    }
    if (!json_is_object(template) && !json_is_array(template))
        return json_deep_copy(template);
    json_t *filled = json_is_object(template) ? json_object() : json_array(), *member;
    const char *key;
    json_object_foreach ((json_t *)template, key, member) {
        AUTO_FREE char *name = fill_text(key, values);
        if (name)
            json_object_set_new(filled, name, agent_fill(member, values));
    }
    for (size_t i = 0; i < json_array_size(template); i++)
        json_array_append_new(filled, agent_fill(json_array_get(template, i), values));
    return filled;
}

char *agent_fill_first(const json_t *object, const char *key, const struct list *values)
{
    AUTO(json_t) *filled = agent_fill(json_object_get(object, key), values);
    return json_array_size(filled) ? text_copy(json_string_value(json_array_get(filled, 0))) : NULL;
}

void agent_add_variables(struct list *values, char *const *environment)
{
    for (; environment && *environment; environment++)
        if (strchr(*environment, '=') && strchr(*environment, '=')[1])
            list_printf(values, "$%s", *environment);
}
