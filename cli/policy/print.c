/* policy hash, policy canonical and policy intersect. */
#include "cli/command.h"
#include "cli/policy/layers.h"

#include <stdio.h>

static const struct flag no_flags[] = {{0}};

static int print_hash(int argc, char **argv)
{
    int status;
    AUTO(json_t) *layers = layers_from_arguments(argc, argv, no_flags, &status);
    if (!layers)
        return status;
    struct error error;
    char hash[HASH_SIZE];
    if (!document_hash(layers, hash, &error))
        return report(&error, EXIT_CHECK_FAILED);
    puts(hash);
    return 0;
}

static int print_canonical(int argc, char **argv)
{
    int status;
    AUTO(json_t) *layers = layers_from_arguments(argc, argv, no_flags, &status);
    if (!layers)
        return status;
    struct error error;
    AUTO_BUFFER canonical = {0};
    if (!document_canonical(layers, &canonical, &error))
        return report(&error, EXIT_CHECK_FAILED);
    fwrite(canonical.data, 1, canonical.length, stdout);
    return 0;
}

static int print_intersection(int argc, char **argv)
{
    int status;
    AUTO(json_t) *layers = layers_from_arguments(argc, argv, no_flags, &status);
    if (!layers)
        return status;
    AUTO_POLICY policy = {0};
    policy_from_json(layers, &policy);
    AUTO(json_t) *rules = policy_to_json(&policy);
    json_print(rules);
    return 0;
}

const struct command command_policy_hash = {
    "policy hash", "FILE [FILE]...", "Print a policy's hash; for several files, the hash of those layers", print_hash};
const struct command command_policy_canonical = {"policy canonical", "FILE [FILE]...",
                                                 "Print the exact bytes that are hashed", print_canonical};
const struct command command_policy_intersect = {
    "policy intersect", "FILE [FILE]...", "Print one policy that allows what all the files allow", print_intersection};
