/* sharness-ai: finds the command and runs it. */
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>
#include <string.h>

extern const struct command command_launch, command_run, command_probe, command_hello, command_doctor,
    command_policy_hash, command_policy_canonical, command_policy_check, command_policy_intersect,
    command_policy_translate, command_status, command_approve, command_why, command_changes, command_undo,
    command_manifest_new, command_manifest_hash, command_manifest_check, command_manifest_show, command_manifest_diff,
    command_manifest_allow, command_manifest_upgrade, command_manifest_pin, command_manifest_sign,
    command_manifest_trust, command_audit_show, command_audit_verify, command_audit_report, command_scan,
    command_keygen, command_seal, command_unseal, command_kms_public, command_kms_import, command_kms_list,
    command_kms_seal_to, command_kms_destroy, command_pki_init, command_deploy, command_homes, command_setup;

/* clang-format off */
static const struct command *const commands[] = {
    &command_launch, &command_run, &command_probe, &command_hello, &command_doctor, &command_policy_hash,
    &command_policy_canonical, &command_policy_check, &command_policy_intersect, &command_policy_translate,
#ifndef OTHER_COMMANDS /* the program that has those below; see meson.build */
    &command_status, &command_approve, &command_why, &command_changes, &command_undo, &command_manifest_new, &command_manifest_hash,
    &command_manifest_check, &command_manifest_show, &command_manifest_diff, &command_manifest_allow,
    &command_manifest_upgrade,
    &command_manifest_pin, &command_manifest_sign, &command_manifest_trust, &command_audit_show, &command_audit_verify,
    &command_audit_report, &command_scan, &command_keygen, &command_seal, &command_unseal, &command_kms_public,
    &command_kms_import, &command_kms_list, &command_kms_seal_to, &command_kms_destroy, &command_pki_init,
    &command_deploy, &command_homes, &command_setup,
#endif
};
/* clang-format on */

/* How many of the arguments spell the command's name; 0 if they do not. */
static int match(const struct command *command, int argc, char **argv)
{
    if (text_equal(command->name, argv[1]))
        return 1;
    AUTO_FREE char *words = text_format("%s %s", argv[1], argc > 2 ? argv[2] : "");
    return text_equal(command->name, words) ? 2 : 0;
}

static bool is_in_group(const struct command *command, const char *group)
{
    return text_starts(command->name, group) && command->name[strlen(group)] == ' ';
}

static void list_commands(FILE *output, const char *group)
{
    fprintf(output, "usage: sharness-ai COMMAND [ARGUMENT]...   (COMMAND --help says more)\n\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        if (!group || is_in_group(commands[i], group))
            fprintf(output, "  %-18s %s\n", commands[i]->name, commands[i]->summary);
}

static int dispatch(int argc, char **argv)
{
    const char *group = NULL;
    if (argc == 2 && text_equal(argv[1], "--version"))
        return printf("sharness-ai %s\n", SHARNESS_VERSION) < 0;
    for (size_t i = 0; argc > 1 && i < COUNT(commands); i++) {
        const struct command *command = commands[i];
        int words = match(command, argc, argv);
        if (words && options_want_help(argc, argv))
            return printf("usage: sharness-ai %s %s\n\n%s\n", command->name, command->usage, command->summary) < 0;
        if (words)
            return command->run(argc - words, argv + words);
        group = is_in_group(command, argv[1]) ? argv[1] : group;
    }
#ifdef OTHER_COMMANDS
    AUTO_FREE char *other = path_of_program(OTHER_COMMANDS);
    execv(other, argv);
    say("cannot run %s: %s", other, strerror(errno));
    return EXIT_NO_COMMAND;
#endif
    bool asked = options_want_help(argc, argv) || (argc == 2 && text_equal(argv[1], "help"));
    if (!asked && argc > (group ? 2 : 1))
        say("there is no command '%s'", argv[group ? 2 : 1]);
    list_commands(asked ? stdout : stderr, group);
    return asked ? 0 : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write to standard output");
    return EXIT_USAGE;
}
