/* seal and unseal. */
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/secrets/sealing.h"

#include <stdio.h>
#include <termios.h>

/* A terminal silently drops the rest of a longer line. */
enum { TERMINAL_LINE_BYTES = 4096 };

/* From a terminal: one line, which is not shown. */
static struct secret *ask(int terminal, const struct termios *settings, struct error *error)
{
    struct termios silent = *settings;
    silent.c_lflag = (silent.c_lflag & ~ECHO) | ECHONL | ICANON;
    tcsetattr(terminal, TCSAFLUSH, &silent);
    fputs("Secret (not shown): ", stderr);
    AUTO_SECRET *line = secret_new(TERMINAL_LINE_BYTES);
    ssize_t length = read(terminal, secret_bytes(line), secret_length(line));
    if (length < 0)
        error_set_errno(error, "cannot be read");
    tcsetattr(terminal, TCSAFLUSH, settings);
    if (length == TERMINAL_LINE_BYTES)
        return error_set(error, "is too long for a terminal's line: give it as a file"), NULL;
    return length < 0 ? NULL : secret_copy(secret_bytes(line), (size_t)length);
}

static struct secret *read_secret(const struct list *operands, struct error *error)
{
    bool is_named = operands->count && !text_equal(operands->items[0], "-");
    AUTO_CLOSE int fd = file_open(is_named ? operands->items[0] : "fd:0", error);
    /* Not the name: a person may have put the secret itself there. */
    if (fd < 0)
        return error_set_errno(error, "the secret's file cannot be opened"), NULL;
    struct termios settings;
    struct secret *secret = tcgetattr(fd, &settings) == 0 ? ask(fd, &settings, error) : secret_read(fd, error);
    if (!secret)
        error_prefix(error, "the secret");
    return secret;
}

static int run_seal(int argc, char **argv)
{
    const char *to = NULL, *key = NULL, *expires = NULL;
    struct letter_text draft = {0};
    bool as_link = false, as_qr = false;
    const struct flag flags[] = {{"to", .value = &to, .required = true},
                                 {"key", .value = &key},
                                 {"name", .value = &draft.subject},
                                 {"expires", .value = &expires},
                                 {"link", .present = &as_link},
                                 {"qr", .present = &as_qr},
                                 {0}};
    AUTO_LIST operands = {0};
    AUTO_KEYSET sender = {0};
    AUTO_KEYSET recipient = {0};
    struct error error;
    sealing_initialise();
    if (!options_parse(argc, argv, flags, &operands, false, &error) ||
        !sealing_lifetime(expires, &draft.seconds, &error) || !sealing_keyset(to, &recipient, &error) ||
        !keyset_load_private(key, &sender, &error))
        return report(&error, EXIT_USAGE);
    if (operands.count > 1 || (as_link && as_qr))
        return say("give at most one file, and at most one of --link and --qr"), EXIT_USAGE;
    AUTO_SECRET *secret = read_secret(&operands, &error);
    if (!secret)
        return report(&error, EXIT_USAGE);
    AUTO_ENVELOPE envelope = {0};
    draft.now = time(NULL);
    if (!(draft.text = pasted_secret(secret, &draft.length, &error)) ||
        !letter_seal(&sender, &recipient, &draft, &envelope, &error))
        return report(&error, EXIT_CHECK_FAILED);
    return sealing_print(&envelope, as_link, as_qr);
}

static int run_unseal(int argc, char **argv)
{
    const char *from = NULL, *key = NULL, *name = NULL;
    const struct flag flags[] = {
        {"from", .value = &from, .required = true}, {"key", .value = &key}, {"name", .value = &name}, {0}};
    AUTO_LIST operands = {0};
    AUTO_KEYSET sender = {0};
    AUTO_KEYSET recipient = {0};
    struct error error;
    sealing_initialise();
    if (!options_parse(argc, argv, flags, &operands, false, &error) || !sealing_keyset(from, &sender, &error) ||
        !keyset_load_private(key, &recipient, &error))
        return report(&error, EXIT_USAGE);
    AUTO_ENVELOPE envelope = {0};
    int status = sealing_read(&operands, &envelope);
    if (status)
        return status;
    struct refusal refusal;
    AUTO(json_t) *letter = letter_open(&envelope, &recipient, &sender, 1, time(NULL), &refusal);
    if (!letter)
        return report(&refusal.error, EXIT_CHECK_FAILED);
    AUTO_SECRET *secret = letter_secret(letter, name, &error);
    size_t length;
    const char *text = secret ? pasted_secret(secret, &length, &error) : NULL;
    if (!text)
        return report(&error, EXIT_CHECK_FAILED);
    printf("%.*s\n", (int)length, text);
    return 0;
}

const struct command command_seal = {
    "seal", "--to K1FILE [--key FILE] [--name NAME] [--expires 1d|never] [--link | --qr] [FILE]",
    "Seal a secret from FILE or standard input, so that only one identity can open it", run_seal};
const struct command command_unseal = {"unseal", "--from K1FILE [--key FILE] [--name VAULT] [FILE]",
                                       "Print a secret that was sealed to your keygen identity", run_unseal};
