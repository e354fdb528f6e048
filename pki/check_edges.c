/* sharness-check-edges: tries every caller against every callee, and compares what happens with the manifest. */
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "pki/trial.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define USAGE                                                                                                          \
    "usage: sharness-check-edges --manifest FILE [--json] [--outer-sandbox] [--best-effort]\n"                         \
    "       sharness-check-edges --manifest FILE [--json] --identity DIR --peer ROLE=unix:PATH|tcp:HOST:PORT...\n\n"   \
    "Starts the manifest's roles, or takes a running deployment, and tries every connection with a real handshake.\n"  \
    "Exits 0 only if what it saw equals the manifest.\n"

static bool read_peers(struct trial *trial, const struct list *peers, struct error *error)
{
    for (size_t i = 0; i < peers->count; i++) {
        const char *address = strchr(peers->items[i], '=');
        AUTO_FREE char *name = text_slice(peers->items[i], strcspn(peers->items[i], "="));
        enum role_id role = role_from_name(name);
        if (!address || !manifest_allows(trial->manifest, ROLE_LAUNCHER, role) || trial->endpoints[role].kind)
            return fail(error, "--peer %s: write ROLE=ADDRESS, once for each of the manifest's components",
                        peers->items[i]);
        if (!endpoint_parse(address + 1, &trial->endpoints[role], error))
            return false;
    }
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++)
        if (trial->manifest->has[role] && !trial->endpoints[role].kind)
            return fail(error, "the manifest has %s, so --peer %s=ADDRESS is needed", role_name(role), role_name(role));
    return true;
}

/* A caller's certificate that is itself invalid would be refused everywhere, and prove nothing. */
static bool read_credential(struct trial *trial, const char *folder, enum role_id role, struct error *error)
{
    AUTO_IDENTITY *files = identity_load(folder, role, error);
    struct mutual *mutual = files ? mutual_new(trial->manifest, role, files, error) : NULL;
    if (!mutual)
        return false;
    mutual_free(mutual);
    AUTO_FREE char *certificate = text_format("%s.pem", role_name(role));
    AUTO_FREE char *key = text_format("%s.key", role_name(role));
    overlaps_free(&trial->overlaps);
    if (!overlaps_parse(member_text(files, key), &trial->overlaps, error) ||
        (role == ROLE_LAUNCHER && !credential_parse(member_text(files, "ca.pem"), NULL, &trial->authority, error)))
        return false;
    const struct overlap *shown = overlaps_shown(&trial->overlaps);
    if (!shown)
        return credential_parse(member_text(files, certificate), member_text(files, key), &trial->roles[role], error);
    X509_up_ref(shown->former.certificate);
    EVP_PKEY_up_ref(shown->former.key);
    trial->roles[role] = shown->former;
    return true;
}

static bool read_identity(struct trial *trial, const char *folder, struct error *error)
{
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++)
        if ((role == ROLE_LAUNCHER || trial->manifest->has[role]) && !read_credential(trial, folder, role, error))
            return false;
    struct claim claim;
    if (claim_read(trial->roles[ROLE_LAUNCHER].certificate, &claim))
        memcpy(trial->session, claim.session, sizeof trial->session);
    return true;
}

/* An interrupt takes effect once the roles have stopped and their folder is gone. */
static bool check_own_roles(struct trial *trial, struct error *error)
{
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, &before);
    bool ran = trial_start(trial, error) && checks_run(trial, error);
    trial_stop(trial);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ran;
}

static int run(int argc, char **argv, struct trial *trial)
{
    const char *path = NULL, *identity = NULL;
    bool as_json = false, outer_sandbox = false, best_effort = false, unreadable;
    AUTO_LIST peers = {0};
    const struct flag flags[] = {{"manifest", .value = &path, .required = true},
                                 {"identity", .value = &identity},
                                 {"peer", .values = &peers},
                                 {"json", .present = &as_json},
                                 {"outer-sandbox", .present = &outer_sandbox},
                                 {"best-effort", .present = &best_effort},
                                 {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    if (peers.count && !identity)
        return say("--peer needs --identity, the folder that `sharness-ai pki init` wrote"), EXIT_USAGE;
    if (!(trial->manifest = manifest_load(path, &unreadable, &error)))
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    if (identity && (!read_peers(trial, &peers, &error) || !read_identity(trial, identity, &error)))
        return report(&error, EXIT_USAGE);
    if (outer_sandbox)
        list_add(&trial->role_flags, "--outer-sandbox");
    if (best_effort)
        list_add(&trial->role_flags, "--best-effort");
    if (!(identity ? checks_run(trial, &error) : check_own_roles(trial, &error)))
        return report(&error, EXIT_CHECK_FAILED);
    findings_print(trial, as_json);
    return findings_agree(trial) ? 0 : EXIT_CHECK_FAILED;
}

int main(int argc, char **argv)
{
    if (options_want_help(argc, argv))
        return fputs(USAGE, stdout) < 0;
    tls_initialise();
    signal(SIGPIPE, SIG_IGN);
    struct trial trial = {.loop = must(event_base_new()), .findings = json_array()};
    int status = run(argc, argv, &trial);
    for (enum role_id role = ROLE_NONE; role < ROLE_COUNT; role++)
        credential_free(&trial.roles[role]);
    overlaps_free(&trial.overlaps);
    credential_free(&trial.authority);
    list_free(&trial.role_flags);
    json_decref(trial.findings);
    manifest_release(trial.manifest);
    event_base_free(trial.loop);
    return fflush(stdout) == 0 ? status : EXIT_USAGE;
}
