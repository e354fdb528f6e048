/* why. */
#include "cli/why/why.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/manifest/file.h"
#include "cli/page/page.h"
#include "manifest/models.h"

json_t *answer_new(bool allowed, char *subject, const char *rule, char *reason, char *remedy)
{
    json_t *answer = json_pack("{s:b, s:o, s:s, s:o, s:o}", "allowed", allowed, "subject", json_text(subject), "rule",
                               rule, "reason", json_text(reason), "remedy", json_text(allowed ? NULL : remedy));
    free(subject);
    free(reason);
    free(remedy);
    return answer;
}

char *remedy_new(const char *flag, const char *value)
{
    AUTO_FREE char *word = text_shell_word(value);
    return text_format("sharness-ai manifest allow %s %s", flag, word);
}

static char *quote_list(const json_t *llm, const char *key, bool allowed)
{
    AUTO_LIST listed = {0};
    member_list(llm, key, &listed);
    AUTO_FREE char *joined = list_join(&listed, ", ");
    return listed.count ? text_format("it matches %s of llm.%s: %s", allowed ? "one" : "none", key, joined)
                        : text_format("llm.%s lists nothing", key);
}

static json_t *why_model(const struct question *question)
{
    const json_t *llm = manifest_section(question->manifest, ROLE_LLM);
    if (!manifest_allows(question->manifest, ROLE_APP, ROLE_LLM))
        return answer_new(false, text_copy("any model request"), "edges", text_copy("there is no edge from app to llm"),
                          NULL);
    if (question->model) {
        bool allowed = llm_allows_model(llm, question->model);
        return answer_new(allowed, text_format("the model %s", question->model), "llm.models",
                          quote_list(llm, "models", allowed), remedy_new("--model", question->model));
    }
    if (question->server_tool) {
        bool allowed = llm_allows_server_tool(llm, question->server_tool);
        return answer_new(allowed, text_format("the provider's tool %s", question->server_tool), "llm.server_tools",
                          quote_list(llm, "server_tools", allowed), remedy_new("--server-tool", question->server_tool));
    }
    static const char *const reasons[] = {[TOOL_UNLISTED] = "no row of llm.tools matches its name",
                                          [TOOL_CHANGED] = "llm.tools allows it, but only with the pinned definition",
                                          [TOOL_ALLOWED] = "llm.tools allows it with any definition"};
    enum tool_verdict verdict = llm_judge_tool(llm, question->tool, "no definition");
    return answer_new(verdict != TOOL_UNLISTED, text_format("the tool %s", question->tool), "llm.tools",
                      text_copy(reasons[verdict]), remedy_new("--tool", question->tool));
}

/* Unless told otherwise, the one who asks is a command in the default profile. */
static bool choose_caller(struct question *question, const char *caller, struct error *error)
{
    const json_t *bash = manifest_section(question->manifest, ROLE_BASH);
    if (caller && !text_equal(caller, "bash") && (!text_equal(caller, "app") || question->profile))
        return fail(error, "--caller is app or bash, and only bash has a --profile");
    if (!question->profile && !text_equal(caller, "app"))
        question->profile = member_text(bash, "default_profile");
    question->caller = question->profile || text_equal(caller, "bash") ? ROLE_BASH : ROLE_APP;
    if (question->caller == ROLE_BASH && !question->profile)
        return fail(error, "the manifest has no default profile: name one with --profile");
    return question->caller == ROLE_APP || json_object_get(json_object_get(bash, "profiles"), question->profile) ||
           fail(error, "the manifest has no profile '%s'", question->profile);
}

static json_t *ask(const struct question *question, struct error *error)
{
    bool about_file = question->path && !question->host;
    if (!!question->host + about_file + !!question->model + !!question->tool + !!question->server_tool != 1)
        error_set(error, "ask about one of --host, --path, --model, --tool and --server-tool");
    else if (question->write + question->exec > about_file)
        error_set(error, "a file's --path takes one of --write and --exec");
    else if (!question->host && (question->port || question->scheme || question->method))
        error_set(error, "--port, --scheme and --method describe a --host");
    else
        return question->host ? why_host(question, error)
               : about_file   ? why_path(question, error)
                              : why_model(question);
    return NULL;
}

static void print_answer(const json_t *answer)
{
    print_line(stdout, "%s: %s", member_flag(answer, "allowed") ? "allowed" : "refused",
               member_text(answer, "subject"));
    print_line(stdout, "  rule %s: %s", member_text(answer, "rule"), member_text(answer, "reason"));
    if (member_text(answer, "remedy"))
        print_line(stdout, "  to allow it: %s", member_text(answer, "remedy"));
    const char *guest;
    json_t *rights;
    json_object_foreach (json_object_get(answer, "others"), guest, rights)
        print_line(stdout, "  %-18s %s", guest, json_string_value(rights));
}

static int run_why(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    struct question question = {.manifest = &file.manifest};
    const char *caller = NULL;
    bool as_json = false;
    const struct flag flags[] = {
        MANIFEST_FILE_FLAGS(file),
        {"host", .value = &question.host},
        {"port", .value = &question.port},
        {"scheme", .value = &question.scheme},
        {"method", .value = &question.method},
        {"path", .value = &question.path},
        {"write", .present = &question.write},
        {"exec", .present = &question.exec},
        {"model", .value = &question.model},
        {"tool", .value = &question.tool},
        {"server-tool", .value = &question.server_tool},
        {"caller", .value = &caller},
        {"profile", .value = &question.profile},
        {"json", .present = &as_json},
        {0},
    };
    if (manifest_file_open(&file, argc, argv, flags))
        return EXIT_USAGE;
    question.manifest_path = file.path;
    question.workspace = file.workspace;
    struct error error;
    AUTO(json_t) *answer = choose_caller(&question, caller, &error) ? ask(&question, &error) : NULL;
    if (!answer)
        return report(&error, EXIT_USAGE);
    AUTO_FREE char *word = text_shell_word(file.path);
    if (member_text(answer, "remedy") && (file.given || file.operands.count || file.workspace)) {
        AUTO_FREE char *remedy = text_format("%s --manifest %s", member_text(answer, "remedy"), word);
        json_object_set_new(answer, "remedy", json_text(remedy));
    }
    if (as_json)
        json_print_ascii(answer);
    else
        print_answer(answer);
    return member_flag(answer, "allowed") ? 0 : EXIT_CHECK_FAILED;
}

const struct command command_why = {
    "why",
    "--host NAME|URL [--port N] [--scheme http] [--method M] [--path P]\n"
    "         | --path FILE [--write | --exec] | --model M | --tool T | --server-tool T\n"
    "         [--caller app | --profile NAME] [--manifest FILE] [--workspace DIR] [--json]",
    "Explain whether something would be allowed, without running anything", run_why};
