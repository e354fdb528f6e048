/* policy check: every problem of a policy, or advice on a valid one. */
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/policy/layers.h"

#include <stdio.h>
#include <string.h>

static void advise_on_files(const struct policy *policy, struct list *advice)
{
    AUTO_LIST both = {0};
    paths_intersect(&policy->write, &policy->exec, &both);
    for (size_t i = 0; i < both.count; i++)
        list_printf(advice, "%s is both writable and executable, so the command can run any program that it writes",
                    both.items[i]);
    if (list_has(&policy->write, "/"))
        list_add(advice, "/ is granted for writing: the command can change every file that you can");
    else if (list_has(&policy->read, "/") || list_has(&policy->exec, "/"))
        list_add(advice, "/ is granted: the command can read every file that you can, keys and tokens included");
    if (!policy->exec.count)
        list_add(advice, "files.exec is empty, so no command can start under this policy");
}

static void advise(const struct policy *policy, struct list *advice)
{
    advise_on_files(policy, advice);
    if (policy->network)
        list_add(advice, "a port list allows those TCP ports on every host, and leaves UDP open");
    if (policy->max_memory_mb == NO_CAP)
        list_add(advice, "there is no cap on memory: set process.max_memory_mb");
    if (policy->max_memory_mb == 0)
        list_add(advice, "process.max_memory_mb is 0, which allows no memory: leave it out for no cap");
    if (policy->max_pids == NO_CAP)
        list_add(advice, "there is no cap on processes: set process.max_pids");
}

static void print_lines(FILE *output, const char *prefix, const struct list *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_FREE char *line = text_format("%s%s", prefix, lines->items[i]);
        AUTO_FREE char *shown = text_printable(line, strlen(line));
        fprintf(output, "%s\n", shown);
    }
}

struct findings {
    struct list problems, advice;
    struct policy policy; /* if there is no problem */
    bool unreadable;
};

static void findings_free(struct findings *findings)
{
    list_free(&findings->problems);
    list_free(&findings->advice);
    policy_free(&findings->policy);
}

static void examine(const char *path, struct findings *findings)
{
    struct error error;
    AUTO_LIST problems = {0};
    AUTO(json_t) *json = document_load(layers_path(path), &findings->unreadable, &error);
    if (!json) {
        list_add(&findings->problems, error.text);
    } else if (schema_check(&shape_policy, json, &problems)) {
        policy_from_json(json, &findings->policy);
        advise(&findings->policy, &findings->advice);
    }
    for (size_t i = 0; i < problems.count; i++)
        list_printf(&findings->problems, "%s: %s", path, problems.items[i]);
}

static void print_text(const char *path, const struct findings *findings)
{
    for (size_t i = 0; i < findings->problems.count; i++)
        say("%s", findings->problems.items[i]);
    if (findings->problems.count)
        return;
    AUTO_FREE char *shown = text_printable(path, strlen(path));
    printf("%s: valid, %s\n", shown, findings->policy.hash);
    print_lines(stdout, "  advice: ", &findings->advice);
}

static void print_json(const char *path, const struct findings *findings)
{
    bool valid = !findings->problems.count;
    AUTO(json_t) *result = must(json_pack("{s:o, s:b, s:s?, s:o, s:o}", "file", json_text(path), "valid", valid, "hash",
                                          valid ? findings->policy.hash : NULL, "problems",
                                          json_list(&findings->problems), "advice", json_list(&findings->advice)));
    json_print(result);
}

static int check(int argc, char **argv)
{
    bool as_json = false;
    const struct flag flags[] = {{"json", .present = &as_json}, {0}};
    struct error error;
    AUTO_LIST paths = {0};
    if (!options_parse(argc, argv, flags, &paths, false, &error) ||
        !(paths.count || fail(&error, "name a policy file")))
        return report(&error, EXIT_USAGE);
    int status = 0;
    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(findings_free) struct findings findings = {0};
        examine(paths.items[i], &findings);
        (as_json ? print_json : print_text)(paths.items[i], &findings);
        if (findings.problems.count && status != EXIT_USAGE)
            status = findings.unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED;
    }
    return status;
}

const struct command command_policy_check = {"policy check", "[--json] FILE...",
                                             "List every problem of a policy, or advise on a valid one", check};
