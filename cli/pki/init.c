#include "base/text.h"
#include "cli/command.h"
#include "pki/folder.h"

enum { DEFAULT_DAYS = 30, MOST_DAYS = 3650 };

static int run(int argc, char **argv)
{
    const char *path = NULL, *folder = NULL, *days_text = NULL;
    const struct flag flags[] = {{"manifest", .value = &path, .required = true},
                                 {"dir", .value = &folder, .required = true},
                                 {"days", .value = &days_text},
                                 {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    uint64_t days = DEFAULT_DAYS;
    if (!*folder || (days_text && (!text_to_number(days_text, MOST_DAYS, &days) || days == 0))) {
        say(*folder ? "--days must be a whole number from 1 to %d" : "--dir must name a folder", MOST_DAYS);
        return EXIT_USAGE;
    }
    bool unreadable;
    AUTO_MANIFEST *manifest = manifest_load(path, &unreadable, &error);
    if (!manifest)
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    tls_initialise();
    AUTO_FREE char *backup = NULL;
    if (!pki_write_folder(manifest, folder, (long)days * 24 * 3600, &backup, &error))
        return report(&error, EXIT_CHECK_FAILED);
    say("wrote the identity for %s to %s; it is valid for %d days", manifest->hash, folder, (int)days);
    if (backup)
        say("the files that it replaced are in %s; give every role its new files, then send each SIGHUP", backup);
    return 0;
}

const struct command command_pki_init = {"pki init", "--manifest FILE --dir DIR [--days N]",
                                         "Make or renew the certificates of roles that run as services", run};
