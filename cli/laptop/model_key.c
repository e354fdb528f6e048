#include "cli/laptop/model_key.h"

#include "base/text.h"
#include "cli/manifest/agent_choice.h"
#include "cli/manifest/template.h"
#include "manifest/agents.h"
#include "manifest/models.h"

static void name_keys(const json_t *provider, struct list *names)
{
    size_t i;
    json_t *key;
    json_array_foreach (json_object_get(provider, "keys"), i, key) {
        const char *variable = member_text(key, "variable"), *is = member_text(key, "is");
        AUTO_FREE char *name = variable && !member_text(key, "source")
                                   ? text_format("%s%s%s", variable, is ? " to " : "", is ? is : "")
                                   : NULL;
        if (name)
            list_add_once(names, name);
    }
}

/* Another provider's key would do too, since it gets a manifest of its own. */
static void explain_lack(const struct manifest *manifest, const json_t *provider, const char *secret,
                         struct error *error)
{
    AUTO_LIST names = {0};
    size_t i;
    json_t *other;
    name_keys(provider, &names);
    json_array_foreach (json_object_get(manifest->app.agent, "providers"), i, other)
        if (!json_object_get(provider, "when") && !json_object_get(other, "when"))
            name_keys(other, &names);
    AUTO_FREE char *variables = list_join(&names, ", or ");
    error_set(error,
              "there is no key for the model. %s%s%s --secret %s=file:PATH or --secret %s=cmd:COMMAND. The agent never "
              "sees it",
              names.count ? "Set " : "Give", variables, names.count ? ", or give" : "", secret, secret);
}

static bool supply(const struct manifest *manifest, size_t index, const char *path, struct list *secrets,
                   struct error *error)
{
    const struct provider_rules *rules = llm_provider(&manifest->llm, index);
    const char *name = rules->secret;
    const struct secret_rules *listed = name ? manifest_secret(manifest, name, false) : NULL;
    if (!name || environment_get(secrets, name) || (listed && listed->source))
        return true;
    const json_t *provider = agent_provider(manifest, index);
    const json_t *fitting = provider_key(provider, llm_auth_names[rules->auth], true),
                 *other = provider_key(provider, NULL, true);
    if (!fitting && member_flag(other, "fits_any_auth"))
        fitting = other;
    if (fitting) {
        list_printf(secrets, "%s=env:%s", name, member_text(fitting, "variable"));
        return true;
    }
    AUTO_FREE char *word = text_shell_word(path);
    if (other)
        error_set(error,
                  "%s is set, but the manifest sends another kind of key. To switch: "
                  "sharness-ai manifest allow --auth %s --manifest %s",
                  member_text(other, "variable"), member_text(other, "auth"), word);
    else
        explain_lack(manifest, provider, name, error);
    /* A shell or a build calls no model. Should the app call one after all, the refusal says how to give a key. */
    bool may_lack = member_flag(manifest->app.agent, "is_any_program");
    if (other && may_lack)
        say("%s", error->text);
    return may_lack;
}

bool model_key_supply(const struct manifest *manifest, const char *path, struct list *secrets, struct error *error)
{
    for (size_t i = 0; llm_provider(&manifest->llm, i); i++)
        if (!supply(manifest, i, path, secrets, error))
            return false;
    return true;
}

char *model_key_base_url(const struct manifest *manifest, char *const *environment)
{
    AUTO_LIST variables = {0};
    agent_add_variables(&variables, environment);
    AUTO_FREE char *given = agent_fill_first(agent_provider(manifest, 0), "upstream", &variables);
    return template_upstream(given ? given : "");
}

/* The URL itself is not shown, since it may hold a password. */
void model_key_mention_base_url(const struct manifest *manifest)
{
    AUTO_FREE char *wanted = model_key_base_url(manifest, environ);
    AUTO_FREE char *usual = model_key_base_url(manifest, NULL);
    const char *upstream = manifest->llm.main.upstream;
    if (upstream && !text_equal(wanted, usual) && !text_equal(wanted, upstream))
        say("your base URL variable has no effect on this manifest, which sends your key to %s", upstream);
}
