#include "launcher/session/issuer.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "io/socket.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>

#define CERTIFICATE_SECONDS (365L * 24 * 3600)

/* Each message is one of these, with one sealed file or none. */
struct parcel {
    struct error error; /* why there is no file */
    unsigned long subject_hash;
};

static bool write_file(int folder, const char *name, const char *text, struct error *error)
{
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (file >= 0 && fd_write_all(file, text, strlen(text))) ||
           fail_errno(error, "cannot write the session's %s", name);
}

/* What `status`, `approve` and `kms` need in order to call the roles as the person. */
static bool write_control_files(const struct session *session, const json_t *identity, struct error *error)
{
    AUTO_FREE char *manifest = must(json_dumps(session->manifest->json, JSON_COMPACT));
    AUTO_IDENTITY *files = identity_select(identity, ROLE_LAUNCHER);
    const char *name;
    json_t *text;
    json_object_foreach (files, name, text)
        if (!write_file(session->lock, name, json_string_value(text), error))
            return false;
    return write_file(session->lock, "manifest.json", manifest, error);
}

/* Takes over `file`. */
static bool send_file(int channel, int file, const struct parcel *parcel)
{
    AUTO_CLOSE int sent = file;
    return sent >= 0 && message_send(channel, parcel, sizeof *parcel, &sent, 1);
}

static bool send_text(int channel, const char *text, size_t length, struct parcel *parcel)
{
    return send_file(channel, fd_from_memory(text ? text : "", length, &parcel->error), parcel);
}

/* Sends each role's identity, then the interception CA's certificate, then the stores. */
static bool issue(int channel, const struct session *session, struct parcel *parcel)
{
    struct error *error = &parcel->error;
    unsigned char key[FILTER_KEY_BYTES];
    char hex[2 * FILTER_KEY_BYTES + 1];
    AUTO_IDENTITY *identity = identity_issue(session->manifest, session->id, CERTIFICATE_SECONDS, error);
    if (!identity || !state_filter_key(session->info.state, key, error))
        return false;
    json_object_set_new(identity, "filter.key", json_string(sodium_bin2hex(hex, sizeof hex, key, sizeof key)));
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++) {
        AUTO_IDENTITY *files = identity_select(identity, role);
        if (session->manifest->has[role] && !send_file(channel, identity_pack(files, error), parcel))
            return false;
    }
    const char *trust = session->manifest->has[ROLE_NET] ? member_text(identity, "intercept.pem") : "";
    CLEANUP(stores_free) struct stores stores = {0};
    if (!send_text(channel, trust, strlen(trust), parcel) || !write_control_files(session, identity, error) ||
        (*trust && !stores_compose(trust, &stores, error)))
        return false;
    parcel->subject_hash = stores.subject_hash;
    return send_text(channel, stores.bundle.data, stores.bundle.length, parcel) &&
           send_text(channel, stores.java.data, stores.java.length, parcel) &&
           send_text(channel, stores.nss.data, stores.nss.length, parcel);
}

bool issuer_start(struct issuer *issuer, const struct session *session, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot issue the session's identities");
    AUTO_CLOSE int channel = ends[1];
    *issuer = (struct issuer){fork(), ends[0]};
    if (issuer->pid)
        return issuer->pid > 0 || fail_errno(error, "cannot issue the session's identities");
    fd_close(&issuer->channel);
    struct parcel parcel = {.error = {"cannot pass on the session's identities"}};
    _exit(!issue(channel, session, &parcel) && !message_send(channel, &parcel, sizeof parcel, NULL, 0));
}

static int receive_file(const struct issuer *issuer, unsigned long *subject_hash, struct error *error)
{
    struct parcel parcel;
    int file = -1;
    size_t count = 1;
    if (message_receive(issuer->channel, &parcel, sizeof parcel, &file, &count) != sizeof parcel)
        return error_set(error, "the process that issues the session's identities has died"), -1;
    *error = parcel.error;
    if (subject_hash)
        *subject_hash = parcel.subject_hash;
    return count ? file : -1;
}

static bool receive_text(const struct issuer *issuer, struct buffer *text, unsigned long *subject_hash,
                         struct error *error)
{
    AUTO_CLOSE int file = receive_file(issuer, subject_hash, error);
    return file >= 0 && fd_read_all(file, LIMIT_BUFFER_BYTES, text, error);
}

bool issuer_take_identities(struct issuer *issuer, struct session *session, struct error *error)
{
    for (enum role_id role = ROLE_APP; role < ROLE_COUNT; role++)
        if (session->manifest->has[role] && (session->identities[role] = receive_file(issuer, NULL, error)) < 0)
            return false;
    AUTO_BUFFER trust = {0};
    if (!receive_text(issuer, &trust, NULL, error))
        return false;
    session->info.trust = trust.length ? buffer_take(&trust) : NULL;
    return true;
}

bool issuer_take_stores(struct issuer *issuer, struct stores *stores, struct error *error)
{
    return receive_text(issuer, &stores->bundle, &stores->subject_hash, error) &&
           receive_text(issuer, &stores->java, NULL, error) && receive_text(issuer, &stores->nss, NULL, error);
}

void issuer_end(struct issuer *issuer)
{
    fd_close(&issuer->channel);
    if (issuer->pid > 0)
        process_wait(issuer->pid);
}
