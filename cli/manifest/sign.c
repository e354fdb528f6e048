#include "cli/command.h"
#include "cli/secrets/sealing.h"
#include "launcher/trust/signature.h"

static int run(int argc, char **argv)
{
    const char *key = NULL;
    AUTO_LIST operands = {0};
    struct error error;
    if (!options_parse(argc, argv, (const struct flag[]){{"key", .value = &key}, {0}}, &operands, false, &error))
        return report(&error, EXIT_USAGE);
    if (operands.count != 1)
        return say("name one manifest file"), EXIT_USAGE;
    const char *path = operands.items[0];
    bool unreadable;
    AUTO_MANIFEST *manifest = manifest_load(path, &unreadable, &error);
    if (!manifest)
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    sealing_initialise();
    AUTO_KEYSET signer = {0};
    if (!keyset_load_private(key, &signer, &error))
        return report(&error, EXIT_USAGE);
    if (!signature_add(manifest, path, &signer, &error))
        return report(&error, EXIT_CHECK_FAILED);
    say("signed %s as %s, in %s.sig", manifest->hash, signer.fingerprint, path);
    return 0;
}

const struct command command_manifest_sign = {"manifest sign", "[--key FILE] FILE",
                                              "Sign a manifest with a keygen identity, for `launch --root-key`", run};
