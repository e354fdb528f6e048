#include "cli/changes/changes.h"

#include "base/text.h"
#include "cli/command.h"
#include "launcher/session/state.h"
#include "survey/survey.h"

#include <sodium.h>
#include <stdio.h>

static void review_free(struct review *review)
{
    filter_free(review->gates[AREA_WORKSPACE].filter);
    path_rules_free(&review->gates[AREA_WORKSPACE].rules);
    staged_list_free(&review->changes);
    stage_close(&review->stage);
}

/* The rules are those of the session's manifest, widened by the person's own files and never by staged ones. */
static bool review_open(const char *state, struct review *review, struct error *error)
{
    struct stage *stage = &review->stage;
    unsigned char key[FILTER_KEY_BYTES];
    if (!stage_open(state, stage, error) || !stage_compare(stage, &review->changes, error) ||
        !state_filter_key(state, key, error))
        return false;
    struct filter *filter = filter_new(stage->manifest, key, error);
    sodium_memzero(key, sizeof key);
    struct gate *gate = &review->gates[AREA_WORKSPACE];
    *gate = (struct gate){stage->real.roots[AREA_WORKSPACE], stage->workspace, .filter = filter};
    if (!filter || !survey_once(&(struct survey_options){stage->manifest, stage->real}, &gate->rules, error))
        return false;
    struct path_rules limits = {.max_file_mb = gate->rules.max_file_mb, .max_files = gate->rules.max_files};
    review->gates[AREA_GIT] = (struct gate){stage->real.roots[AREA_GIT], stage->git_folder, limits, filter};
    return true;
}

bool changes_admit(const struct review *review, const struct staged *change, struct refusal *refusal)
{
    return gate_admit(&review->gates[AREA_WORKSPACE], change->path, change->mode, true, refusal);
}

static int run(int argc, char **argv)
{
    const char *given_state = NULL, *workspace = NULL;
    bool as_json = false, names_only = false;
    AUTO_LIST operands = {0};
    AUTO_LIST overwrite = {0};
    const struct flag flags[] = {{"state", .value = &given_state},    {"workspace", .value = &workspace},
                                 {"json", .present = &as_json},       {"names", .present = &names_only},
                                 {"overwrite", .values = &overwrite}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &operands, false, &error))
        return report(&error, EXIT_USAGE);
    const char *verb = operands.count ? operands.items[0] : NULL;
    bool applies = text_equal(verb, "apply"), discards = text_equal(verb, "discard");
    if (operands.count > 1 || (verb && !applies && !discards) || (overwrite.count && !applies))
        return say("write `changes`, `changes apply [--overwrite PATH]...` or `changes discard`"), EXIT_USAGE;
    AUTO_FREE char *state = state_locate(given_state, workspace, &error);
    if (!state)
        return report(&error, EXIT_USAGE);
    CLEANUP(review_free) struct review review = {0};
    if (!stage_exists(state)) {
        say("nothing is staged in %s; `launch --stage` starts a stage", state);
        return verb ? 0 : changes_show(&review, as_json, true);
    }
    if (discards)
        return stage_discard(state, NULL, &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
    if (!review_open(state, &review, &error))
        return report(&error, EXIT_CHECK_FAILED);
    return applies ? changes_apply(&review, state, &overwrite) : changes_show(&review, as_json, names_only);
}

const struct command command_changes = {
    "changes", "[apply [--overwrite PATH]... | discard] [--names] [--json] [--state DIR] [--workspace DIR]",
    "Show, apply or drop what `launch --stage` wrote", run};
