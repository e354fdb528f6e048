#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/secrets/sealing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool is_free(const char *path, struct error *error)
{
    struct stat status;
    return lstat(path, &status) < 0 ||
           fail(error, "%s exists, and keygen never replaces a key: move it away, or give --out another path", path);
}

static bool write_new(const char *path, const void *data, size_t length, mode_t mode, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && fd_write_all(fd, data, length) && fsync(fd) == 0)
        return true;
    error_set_errno(error, "%s: cannot be written", path);
    if (fd >= 0)
        unlink(path);
    return false;
}

static bool make(const char *path, const char *public_path, const char *label, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_KEYSET keyset = {0};
    if (!is_free(path, error) || !is_free(public_path, error) || !folder_make(folder, 0700, error) ||
        !keyset_generate(label, &keyset, error))
        return false;
    AUTO_SECRET *private = keyset_export(&keyset, error);
    AUTO_FREE char *line = text_format("%s\n", keyset.line);
    if (!private || !write_new(path, secret_bytes(private), secret_length(private), 0600, error) ||
        !write_new(public_path, line, strlen(line), 0644, error))
        return false;
    say("made the identity %s: %s is private, and %s holds this public line", keyset.fingerprint, path, public_path);
    fputs(line, stdout);
    return true;
}

static int run(int argc, char **argv)
{
    const char *out = NULL, *label = NULL;
    const struct flag flags[] = {{"out", .value = &out}, {"label", .value = &label}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    if (label && strlen(label) > LIMIT_LABEL_BYTES)
        return say("--label is longer than the limit of %d bytes", LIMIT_LABEL_BYTES), EXIT_USAGE;
    if (out && !*out)
        return say("--out must name a file"), EXIT_USAGE;
    sealing_initialise();
    AUTO_FREE char *path = out ? text_copy(out) : keyset_default_path();
    size_t stem = strlen(path) - (text_ends(path, ".key") ? strlen(".key") : 0);
    AUTO_FREE char *public_path = text_format("%.*s.k1", (int)stem, path);
    return make(path, public_path, label ? label : "sharness", &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
}

const struct command command_keygen = {"keygen", "[--out FILE] [--label TEXT]",
                                       "Make an identity that seals secrets and signs manifests", run};
