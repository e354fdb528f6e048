#include "pki/trial.h"
#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { VALID_SECONDS = 3600, READY_MS = 60000 };

char *trial_address(const struct trial *trial, const char *purpose, enum role_id callee)
{
    return text_format("unix:%s/%s/%s", trial->folder, purpose, role_name(callee));
}

/* Unlike `pki init`, this keeps the CA's key, to sign the wrong certificates with. */
static bool issue(struct trial *trial, struct error *error)
{
    identity_new_session(trial->session);
    struct certificate_request request = {.common_name = "SHarness check-edges CA", .seconds = VALID_SECONDS};
    if (!(trial->files = identity_issue(trial->manifest, trial->session, VALID_SECONDS, error)) ||
        !credential_issue(NULL, &request, &trial->authority, error))
        return false;
    credential_export(&trial->authority, "ca", false, trial->files);
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        if (!credential_issue_role(&trial->authority, trial->session, role, trial->manifest->hash, VALID_SECONDS,
                                   &trial->roles[role], error))
            return false;
        credential_export(&trial->roles[role], role_name(role), true, trial->files);
    }
    return true;
}

static bool make_folder(struct trial *trial, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *pattern = text_format("%s/sharness-edges-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(pattern) || !(trial->folder = realpath(pattern, NULL)))
        return fail_errno(error, "%s: cannot be created", pattern);
    static const char *const parts[] = {"roles", "posing", "bridge", "workspace"};
    for (size_t i = 0; i < COUNT(parts); i++) {
        AUTO_FREE char *path = path_join(trial->folder, parts[i]);
        if (!folder_make(path, 0755, error))
            return false;
    }
    AUTO_FREE char *path = path_join(trial->folder, "manifest.json");
    AUTO_BUFFER canonical = {0};
    return document_canonical(trial->manifest->json, &canonical, error) &&
           file_replace(path, canonical.data, canonical.length, 0644, error);
}

static void add_address(const struct trial *trial, const char *flag, const char *name, const char *purpose,
                        enum role_id role, struct list *argv)
{
    AUTO_FREE char *address = trial_address(trial, purpose, role);
    list_printf(argv, "--%s=%s%s%s", flag, name, *name ? "=" : "", address);
}

/* The bridge is pointed at the posing servers; every daemon at its real callees. */
static void build_command(const struct trial *trial, enum role_id role, int identity, struct list *argv)
{
    AUTO_FREE char *program = text_format("sharness.%s", role == ROLE_APP ? "bridge" : role_name(role));
    list_adopt(argv, path_of_program(program));
    list_printf(argv, "--manifest=%s/manifest.json", trial->folder);
    list_printf(argv, "--expect-hash=%s", trial->manifest->hash);
    list_printf(argv, "--identity=fd:%d", identity);
    list_split(argv, "--wait=0 --drain=0", ' ');
    if (role == ROLE_APP)
        add_address(trial, "listen", "shell", "bridge", ROLE_NONE, argv);
    else
        add_address(trial, "listen", "", "roles", role, argv);
    if (role == ROLE_FS || role == ROLE_BASH)
        list_printf(argv, "--workspace=%s/workspace", trial->folder);
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++) {
        if (!manifest_allows(trial->manifest, role, callee))
            continue;
        add_address(trial, "peer", role_name(callee), role == ROLE_APP ? "posing" : "roles", callee, argv);
        if (role == ROLE_APP)
            add_address(trial, "listen", role_name(callee), "bridge", callee, argv);
    }
    for (size_t i = 0; i < trial->role_flags.count; i++)
        list_add(argv, trial->role_flags.items[i]);
}

static bool spawn(struct trial *trial, enum role_id role, struct error *error)
{
    AUTO_IDENTITY *files = identity_select(trial->files, role);
    AUTO_CLOSE int identity = identity_pack(files, error);
    int output[2];
    if (identity < 0 || pipe2(output, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start %s", role_name(role));
    AUTO_CLOSE int write_end = output[1];
    trial->outputs[role] = output[0];
    AUTO_LIST argv = {0};
    build_command(trial, role, identity, &argv);
    unsetenv("NOTIFY_SOCKET");
    const struct child child = {argv.items, .streams = {[STDOUT_FILENO] = write_end}, .fds = &identity, .fd_count = 1,
                                .ends_with_parent = true};
    trial->children[role] = child_start(&child, error);
    return trial->children[role] > 0;
}

/* The pipe stays open afterwards, and holds the few audit lines that the checks cause. */
static bool await_ready(const struct trial *trial, enum role_id role, struct error *error)
{
    AUTO_BUFFER lines = {0};
    struct pollfd output = {.fd = trial->outputs[role], .events = POLLIN};
    char block[4 * KIB];
    for (ssize_t got; poll(&output, 1, READY_MS) > 0 && (got = read(output.fd, block, sizeof block)) > 0;)
        if (buffer_append(&lines, block, (size_t)got) && strstr(lines.data, "\"event\":\"ready\""))
            return true;
    return fail(error, "%s did not start, so nothing was checked", role == ROLE_APP ? "the bridge" : role_name(role));
}

bool trial_start(struct trial *trial, struct error *error)
{
    if (!issue(trial, error) || !make_folder(trial, error))
        return false;
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++) {
        AUTO_FREE char *address = trial_address(trial, "roles", role);
        if (trial->manifest->has[role] &&
            (!endpoint_parse(address, &trial->endpoints[role], error) || !spawn(trial, role, error)))
            return false;
    }
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++)
        if (trial->children[role] && !await_ready(trial, role, error))
            return false;
    return true;
}

void trial_stop(struct trial *trial)
{
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++)
        if (trial->children[role] > 0)
            kill(trial->children[role], SIGTERM);
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++) {
        if (trial->children[role] > 0)
            process_wait(trial->children[role]);
        if (trial->children[role])
            close(trial->outputs[role]);
    }
    if (trial->folder)
        tree_remove(AT_FDCWD, trial->folder);
    free(TAKE(trial->folder));
    identity_wipe(TAKE(trial->files));
}
