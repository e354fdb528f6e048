/* sharness-session: finds or makes the workspace's manifest, gets the person's consent, and becomes the launcher. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/laptop/compile.h"
#include "cli/laptop/consent.h"
#include "cli/laptop/model_key.h"
#include "cli/manifest/wishes.h"
#include "launcher/trust/kept.h"
#include "manifest/models.h"

#include <stdio.h>

static const char usage[] =
    "usage: sharness-session [OPTION]... [--] APP [ARG]...\n\n"
    "Runs a coding agent in this folder, under rules that you see and accept once.\n\n"
    "  --add-dir DIR            let the agent work in this folder too, under the workspace's rules; repeatable\n"
    "  --preset NAME, --host H  add a rule first; so does every other rule option of `sharness-ai manifest allow`\n"
    "  --app " AGENT_NAMES "\n"
    "                           which agent APP is, or one of your own; by default it goes by APP's name\n"
    "  --api API                the model's API or provider; by default it goes by which key is set\n"
    "  --upstream URL  --region NAME   where the model is, if the agent's usual variables do not say\n"
    "  --auth x-api-key|bearer|api-key|x-goog-api-key|sigv4   how its key is sent\n"
    "  --manifest FILE          use this manifest, and not the one kept for the workspace\n"
    "  --expect-hash H          start without asking if this is the manifest's hash\n"
    "  --root-key K1FILE        start without asking if this identity signed the manifest\n"
    "  --panel-key ctrl-KEY     what opens the panel for questions: ctrl-] by default, or none to be asked nothing\n"
    "  --secret NAME=env:VAR|file:PATH|cmd:COMMAND\n"
    "  --refresh NAME[=SECONDS] run that secret's command again before its token expires\n"
    "  --workspace DIR  --state DIR  --audit FILE  --stage  --no-undo  --best-effort   as for `sharness-ai launch`\n\n"
    "The model's key comes from the agent's usual variable. Without one, the message names them.\n";

struct request {
    const char *manifest, *expected, *root_key, *workspace, *state, *audit, *kind, *panel_key;
    const char *api, *upstream, *region;
    struct agent_choice agent;
    const json_t *provider; /* of that agent, if the flags or the variables ask for one */
    bool stage, no_undo, best_effort, help, version;
    struct list secrets, folders, app;
    struct wishes wishes;
    json_t *rules; /* of those */
    struct recipes recipes;
    size_t typed_secrets; /* the model's key may be added after those */
    bool was_declined;
};

static void request_free(struct request *request)
{
    wishes_free(&request->wishes);
    agent_choice_free(&request->agent);
    json_decref(request->rules);
    recipes_free(&request->recipes);
    list_free(&request->secrets);
    list_free(&request->folders);
    list_free(&request->app);
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    struct flag flags[] = {
        [WISH_FLAGS] = {"manifest", .value = &request->manifest},
        {"expect-hash", .value = &request->expected},
        {"root-key", .value = &request->root_key},
        {"workspace", .value = &request->workspace},
        {"add-dir", .values = &request->folders},
        {"state", .value = &request->state},
        {"audit", .value = &request->audit},
        {"app", .value = &request->kind},
        {"api", .value = &request->api},
        {"upstream", .value = &request->upstream},
        {"region", .value = &request->region},
        {"panel-key", .value = &request->panel_key},
        {"secret", .values = &request->secrets},
        {"stage", .present = &request->stage},
        {"no-undo", .present = &request->no_undo},
        {"best-effort", .present = &request->best_effort},
        {"help", .present = &request->help},
        {"version", .present = &request->version},
        {0},
    };
    wishes_flags(&request->wishes, flags);
    request->help = argc > 1 && text_equal(argv[1], "-h");
    if (!request->help && !options_parse(argc, argv, flags, &request->app, true, error))
        return false;
    request->typed_secrets = request->secrets.count;
    if (!(request->rules = wishes_rules(&request->wishes, error)))
        return false;
    if (request->manifest &&
        (json_object_size(request->rules) || request->kind || request->api || request->upstream || request->region))
        return fail(error,
                    "--app, --api, --preset and the other rule options shape the kept manifest: change yours with "
                    "`manifest allow`");
    return true;
}

/* The launcher checks this too; here it comes before a manifest is made and asked about. */
static char *resolve_workspace(const char *given, struct error *error)
{
    AUTO_FREE char *real = realpath(given ? given : ".", NULL);
    AUTO_FREE char *home = path_of_home();
    AUTO_FREE char *real_home = realpath(home, NULL);
    if (!real || !path_is_folder(real))
        error_set(error, "the workspace %s is not a folder", given ? given : ".");
    else if (path_within(real_home ? real_home : home, real))
        error_set(error, "the workspace %s contains your home: change to a project's folder first", real);
    else
        return TAKE(real);
    return NULL;
}

static bool choose_agent(struct request *request, const char *workspace, struct error *error)
{
    if (!agent_choose(request->kind, request->app.items[0], workspace, &request->agent, error))
        return false;
    request->provider =
        request->api ? provider_named(&request->agent, request->api, error) : provider_wanted(request->agent.agent);
    return request->provider || !request->api;
}

/* Without a key its kind is unknown, so nothing is kept yet. */
static bool has_key(const struct manifest *manifest, const char *path, void *context, struct error *error)
{
    const struct request *request = context;
    AUTO_LIST secrets = {0};
    list_extend(&secrets, &request->secrets);
    return provider_key(request->provider, NULL, true) || model_key_supply(manifest, path, &secrets, error);
}

static bool compile(struct request *request, const char *workspace, const char *path, struct error *error)
{
    bool has_secret = environment_get(&request->secrets, "model-key") != NULL;
    const struct compilation compilation = {
        .path = path,
        .choices = {.app = request->agent.name,
                    .workspace = workspace,
                    .api = member_text(request->provider, "name"),
                    .auth = request->wishes.auth,
                    .upstream = request->upstream,
                    .region = request->region,
                    .follows_variables = true,
                    .has_secret = has_secret},
        .own_agent = request->agent.is_persons ? request->agent.agent : NULL,
        .recipes = &request->recipes,
        .wishes = request->rules,
        .was_declined = request->was_declined,
        .may_ask = !request->was_declined && consent_can_be_asked() && !request->expected && !request->root_key,
        .check = has_key,
        .context = request,
    };
    return compile_manifest(&compilation, error);
}

/*
 * An agent's first manifest is KIND.json. Another provider gets one of its own beside it, so that no key goes to the
 * wrong one. So does a provider that must be asked for.
 */
static char *kept_path(const struct request *request, const char *workspace, struct error *error)
{
    struct error ignored;
    AUTO_FREE char *path = kept_manifest_path(workspace, request->agent.name, error);
    AUTO_MANIFEST *first = path && request->provider ? manifest_load(path, NULL, &ignored) : NULL;
    const char *wanted = member_text(request->provider, "name");
    bool serves = !first && !json_object_get(request->provider, "when");
    for (size_t i = 0; first && !serves && llm_provider(&first->llm, i); i++)
        serves = text_equal(wanted, member_text(agent_provider(first, i), "name"));
    AUTO_FREE char *name = serves ? NULL : text_format("%s@%s", request->agent.name, wanted);
    return name ? kept_manifest_path(workspace, name, error) : TAKE(path);
}

static char *find_manifest(struct request *request, const char *workspace, struct error *error)
{
    if (!recipes_load(&request->recipes, request->manifest ? NULL : workspace, error))
        return NULL;
    if (request->manifest)
        return text_copy(request->manifest);
    AUTO_FREE char *path = kept_path(request, workspace, error);
    if (!path)
        return NULL;
    if (path_within(path, workspace))
        return error_set(error, "the manifest would be kept inside the workspace, at %s: set XDG_CONFIG_HOME elsewhere",
                         path),
               NULL;
    return compile(request, workspace, path, error) && kept_manifest_use(workspace, path, error) ? TAKE(path) : NULL;
}

static void add_option(struct list *argv, const char *name, const char *value)
{
    if (!value)
        return;
    list_add(argv, name);
    list_add(argv, value);
}

/* Those that both programs take alike. */
static void add_shared_options(const struct request *request, struct list *argv)
{
    add_option(argv, "--root-key", request->root_key);
    add_option(argv, "--state", request->state);
    add_option(argv, "--audit", request->audit);
    for (size_t i = 0; i < request->folders.count; i++)
        add_option(argv, "--add-dir", request->folders.items[i]);
    if (request->stage)
        list_add(argv, "--stage");
    if (request->no_undo)
        list_add(argv, "--no-undo");
    if (request->best_effort)
        list_add(argv, "--best-effort");
}

static void add_secrets(const struct list *secrets, size_t count, struct list *argv)
{
    for (size_t i = 0; i < count; i++)
        add_option(argv, "--secret", secrets->items[i]);
}

/* Without the rule options, which are in the manifest by now, or have been taken out of it since. */
static char *resume_command(const struct request *request)
{
    AUTO_LIST argv = {0};
    list_add(&argv, "sharness-session");
    add_option(&argv, "--manifest", request->manifest);
    add_option(&argv, "--expect-hash", request->expected);
    add_option(&argv, "--workspace", request->workspace);
    add_option(&argv, "--app", request->kind);
    add_option(&argv, "--api", request->api);
    add_option(&argv, "--panel-key", request->panel_key);
    add_shared_options(request, &argv);
    add_secrets(&request->secrets, request->typed_secrets, &argv);
    return options_as_typed(argv.items[0], argv.items, argv.count);
}

/* The hash is always passed on, so that the file cannot change between the question and the launch. */
static int launch(const struct request *request, const char *path, const char *hash, const char *workspace)
{
    AUTO_LIST argv = {0};
    AUTO_FREE char *resume = resume_command(request);
    list_adopt(&argv, path_of_program("sharness-ai"));
    list_add(&argv, "launch");
    add_option(&argv, "--manifest", path);
    add_option(&argv, "--expect-hash", request->expected || request->root_key ? request->expected : hash);
    add_option(&argv, "--workspace", request->workspace ? request->workspace : workspace);
    add_option(&argv, "--panel-key", request->panel_key ? request->panel_key : request->recipes.panel_key);
    add_option(&argv, "--resume-with", resume);
    add_shared_options(request, &argv);
    add_secrets(&request->secrets, request->secrets.count, &argv);
    list_add(&argv, "--");
    list_extend(&argv, &request->app);
    execv(argv.items[0], argv.items);
    struct error error;
    error_set_errno(&error, "cannot run %s", argv.items[0]);
    return report(&error, EXIT_UNENFORCEABLE);
}

int main(int argc, char **argv)
{
    CLEANUP(request_free) struct request request = {0};
    struct error error;
    if (!parse(argc, argv, &request, &error))
        return report(&error, EXIT_USAGE);
    if (request.help || request.version)
        return fputs(request.help ? usage : "sharness-session " SHARNESS_VERSION "\n", stdout) < 0;
    if (!request.app.count)
        return fputs(usage, stderr), EXIT_USAGE;
    AUTO_FREE char *program = process_find(request.app.items[0], getenv("PATH"));
    if (!program)
        return say("%s: there is no such command on your PATH", request.app.items[0]), EXIT_NO_COMMAND;

    AUTO_FREE char *workspace = resolve_workspace(request.workspace, &error);
    if (workspace && !request.manifest && !choose_agent(&request, workspace, &error))
        return report(&error, EXIT_USAGE);
    AUTO_FREE char *path = workspace ? find_manifest(&request, workspace, &error) : NULL;
    AUTO_MANIFEST *manifest = NULL;
    if (!path || !(manifest = manifest_load(path, NULL, &error)) ||
        !model_key_supply(manifest, path, &request.secrets, &error))
        return report(&error, EXIT_REFUSED);
    if (request.manifest && request.secrets.count > request.typed_secrets)
        model_key_mention_base_url(manifest);
    if (!request.expected && !request.root_key &&
        !consent_obtain(manifest, path, workspace, &request.recipes, &error)) {
        say("%s", error.text);
        request.was_declined = true;
        if (!request.manifest && consent_can_be_asked() && !compile(&request, workspace, path, &error))
            say("%s", error.text);
        return EXIT_REFUSED;
    }
    return launch(&request, path, manifest->hash, workspace);
}
