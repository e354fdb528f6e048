#include "cli/secrets/sealing.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

void sealing_initialise(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    tls_initialise();
    letter_initialise();
}

bool sealing_keyset(const char *argument, struct keyset *keyset, struct error *error)
{
    if (!text_starts(argument, "k1.") || access(argument, F_OK) == 0)
        return keyset_load_public(argument, keyset, error);
    AUTO_FREE char *line = pasted_text(argument, strlen(argument), error);
    return (line && keyset_parse(line, keyset, error)) || fail_within(error, "the key on the command line");
}

bool sealing_lifetime(const char *text, long *seconds, struct error *error)
{
    static const struct {
        const char *suffix;
        long seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    *seconds = text ? 0 : LETTER_USUAL_SECONDS;
    if (!text || text_equal(text, "never"))
        return true;
    size_t digits = strspn(text, "0123456789");
    AUTO_FREE char *number = text_slice(text, digits);
    uint64_t count;
    for (size_t i = 0; i < COUNT(units); i++)
        if (text_equal(text + digits, units[i].suffix) &&
            text_to_number(number, LETTER_MOST_SECONDS / units[i].seconds, &count))
            *seconds = (long)count * units[i].seconds;
    return *seconds > 0 || fail(error, "--expires takes a time such as 90s, 30m, 12h or 7d, up to 3650d, or never");
}

int sealing_read(const struct list *operands, struct envelope *envelope)
{
    if (operands->count > 1)
        return say("name one file, or - for standard input"), EXIT_USAGE;
    const char *path = operands->count && !text_equal(operands->items[0], "-") ? operands->items[0] : NULL;
    struct error error;
    AUTO_BUFFER text = {0};
    if (path && (text_starts(path, "m1.") || text_starts(path, ENVELOPE_LINK)) && access(path, F_OK) < 0)
        buffer_append_text(&text, TAKE(path));
    else if (!file_read(path ? path : "fd:0", LIMIT_SEALED_BYTES, &text, &error))
        return report(&error, errno == EFBIG ? EXIT_CHECK_FAILED : EXIT_USAGE);
    if (envelope_parse(buffer_text(&text), text.length, envelope, &error))
        return 0;
    error_prefix(&error, "%s", path ? path : "the input");
    return report(&error, EXIT_CHECK_FAILED);
}

int sealing_print(const struct envelope *envelope, bool as_link, bool as_qr)
{
    struct error error;
    AUTO_FREE char *text = as_qr ? envelope_qr(envelope, &error) : envelope_code(envelope);
    if (!text)
        return report(&error, EXIT_CHECK_FAILED);
    printf("%s%s\n", as_link && !as_qr ? ENVELOPE_LINK : "", text);
    return 0;
}
