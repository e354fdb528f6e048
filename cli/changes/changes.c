/* changes and undo. */
#include "cli/changes/changes.h"

#include "base/text.h"
#include "cli/command.h"

#include <string.h>

typedef int kept_job(const void *request, const struct git_facts *git);

static int run_kept(const struct request_for_changes *request, kept_job *job)
{
    return request->store ? enclosure_run((struct enclosure){.workspace = request->workspace, .store = request->store},
                                          job, request)
                          : job(request, NULL);
}

static int discard_stage(const struct request_for_changes *request)
{
    struct error error;
    if (request->paths.count)
        return say("a stage is discarded as a whole, so this looks among held changes alone"),
               run_kept(request, kept_discard);
    if (!stage_discard(request->state, &error))
        return report(&error, EXIT_CHECK_FAILED);
    return say("what was staged is in %s/discarded/upper-0 until the next discard", request->state), 0;
}

static int use_stage(const struct request_for_changes *request, bool applies)
{
    CLEANUP(review_free) struct review review = {0};
    struct error error;
    if (!review_open(request, &review, &error))
        return report(&error, EXIT_CHECK_FAILED);
    if (review.lacks_import)
        say("a session was killed before its git work reached the stage, so this is not all of it, and cannot be "
            "applied: "
            "any staged session, such as `sharness-session --stage true`, brings the rest in");
    if (review.lacks_import && applies)
        return EXIT_CHECK_FAILED;
    bool names_staged = !request->paths.count;
    for (size_t i = 0; i < review.changes.count; i++)
        names_staged |= review.steps[i].is_named;
    if (applies)
        return names_staged ? changes_apply(&review) : run_kept(request, kept_apply);
    int status = changes_show(&review), other = run_kept(request, kept_show);
    return status ? status : other;
}

static int run_changes(int argc, char **argv)
{
    const char *state = NULL, *workspace = NULL;
    AUTO_REQUEST request = {.listed = json_array()};
    AUTO_LIST operands = {0};
    const struct flag flags[] = {{"state", .value = &state},
                                 {"workspace", .value = &workspace},
                                 {"json", .present = &request.as_json},
                                 {"names", .present = &request.names_only},
                                 {"overwrite", .values = &request.overwrite},
                                 {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &operands, false, &error))
        return report(&error, EXIT_USAGE);
    const char *verb = operands.count ? operands.items[0] : "show";
    bool applies = text_equal(verb, "apply"), discards = text_equal(verb, "discard");
    if ((!applies && !discards && !text_equal(verb, "show")) || (request.overwrite.count && !applies))
        return say("write `changes [show PATH...]`, `changes apply [PATH]... [--overwrite PATH]...` or `changes "
                   "discard [PATH]...`"),
               EXIT_USAGE;
    for (size_t i = 1; i < operands.count; i++)
        list_add(&request.operands, operands.items[i]);
    if (!request_complete(&request, state, workspace, &error))
        return report(&error, EXIT_USAGE);
    if (request.has_stage)
        return discards ? discard_stage(&request) : use_stage(&request, applies);
    return run_kept(&request, applies ? kept_apply : discards ? kept_discard : kept_show);
}

static int run_undo(int argc, char **argv)
{
    const char *state = NULL, *workspace = NULL;
    AUTO_REQUEST request = {0};
    const struct flag flags[] = {{"state", .value = &state}, {"workspace", .value = &workspace}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &request.operands, false, &error) ||
        !request_complete(&request, state, workspace, &error))
        return report(&error, EXIT_USAGE);
    return run_kept(&request, kept_undo);
}

const struct command command_changes = {
    "changes",
    "[show PATH... | apply [PATH]... [--overwrite PATH]... | discard [PATH]...] [--names] [--json]\n"
    "         [--state DIR] [--workspace DIR]",
    "Show what a session did; show, apply or drop what is held, or what `launch --stage` wrote", run_changes};

const struct command command_undo = {"undo", "[PATH]... [--state DIR] [--workspace DIR]",
                                     "Put back the files and refs that the last session changed", run_undo};
