#include "base/text.h"
#include "cli/command.h"
#include "pki/folder.h"

enum { DEFAULT_DAYS = 30, MOST_DAYS = 3650, DEFAULT_OVERLAP_SECONDS = 3600, MOST_OVERLAP_SECONDS = 30 * 24 * 3600 };

static int run(int argc, char **argv)
{
    const char *path = NULL, *folder = NULL, *days_text = NULL, *overlap_text = NULL;
    const struct flag flags[] = {{"manifest", .value = &path, .required = true},
                                 {"dir", .value = &folder, .required = true},
                                 {"days", .value = &days_text},
                                 {"overlap", .value = &overlap_text},
                                 {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    uint64_t days = DEFAULT_DAYS;
    if (!*folder || (days_text && (!text_to_number(days_text, MOST_DAYS, &days) || days == 0))) {
        say(*folder ? "--days must be a whole number from 1 to %d" : "--dir must name a folder", MOST_DAYS);
        return EXIT_USAGE;
    }
    uint64_t overlap = DEFAULT_OVERLAP_SECONDS;
    if (overlap_text && !text_to_number(overlap_text, MOST_OVERLAP_SECONDS, &overlap)) {
        say("--overlap must be a whole number of seconds from 0 to %d", MOST_OVERLAP_SECONDS);
        return EXIT_USAGE;
    }
    bool unreadable;
    AUTO_MANIFEST *manifest = manifest_load(path, &unreadable, &error);
    if (!manifest)
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    tls_initialise();
    struct pki_terms terms = {(long)days * 24 * 3600, (long)overlap};
    return pki_write_folder(manifest, folder, terms, &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
}

const struct command command_pki_init = {"pki init", "--manifest FILE --dir DIR [--days N] [--overlap SECONDS]",
                                         "Make or renew the certificates of roles that run as services", run};
