/* homes. */
#include "launcher/session/homes.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/page/page.h"
#include "launcher/session/state.h"

static int show(const char *state, bool as_json)
{
    AUTO_LIST names = {0};
    homes_list(state, &names);
    AUTO(json_t) *homes = json_array();
    for (size_t i = 0; i < names.count; i++) {
        int64_t size = homes_kib(state, names.items[i]);
        if (size < 0)
            return say("cannot measure the home %s: that takes du", names.items[i]), EXIT_CHECK_FAILED;
        json_array_append_new(homes,
                              json_pack("{s:o, s:I}", "name", json_text(names.items[i]), "kib", (json_int_t)size));
        if (!as_json)
            print_line(stdout, "%12lld KiB  %s", (long long)size, names.items[i]);
    }
    if (as_json)
        json_print(homes);
    else if (!names.count)
        say("there are no homes in %s", state);
    return 0;
}

static int run(int argc, char **argv)
{
    const char *given_state = NULL, *workspace = NULL;
    bool as_json = false;
    AUTO_LIST operands = {0};
    const struct flag flags[] = {
        {"state", .value = &given_state}, {"workspace", .value = &workspace}, {"json", .present = &as_json}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, &operands, false, &error))
        return report(&error, EXIT_USAGE);
    if (operands.count && (operands.count < 2 || !text_equal(operands.items[0], "remove")))
        return say("write `homes` or `homes remove NAME...`"), EXIT_USAGE;
    AUTO_FREE char *state = state_locate(given_state, workspace, &error);
    if (!state)
        return report(&error, EXIT_USAGE);
    for (size_t i = 1; i < operands.count; i++)
        if (!homes_remove(state, operands.items[i], &error))
            return report(&error, EXIT_CHECK_FAILED);
    return operands.count ? 0 : show(state, as_json);
}

const struct command command_homes = {"homes", "[remove NAME...] [--json] [--state DIR] [--workspace DIR]",
                                      "Show the size of the sandboxes' homes, or delete some", run};
