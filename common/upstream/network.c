#include "upstream/network.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* A busy role asks no more often than this. */
enum { ANSWER_MS = 1000, REST_MS = 10 };
#define LIMIT_FILE_BYTES (16 * MIB)

static bool receive_resolver_files(int network, int files[VIEW_RESOLVER_FILES])
{
    bool is_there[VIEW_RESOLVER_FILES];
    int received[VIEW_RESOLVER_FILES];
    size_t count = VIEW_RESOLVER_FILES;
    if (message_receive(network, is_there, sizeof is_there, received, &count) <= 0)
        return false;
    for (size_t i = 0, used = 0; i < VIEW_RESOLVER_FILES; i++)
        files[i] = is_there[i] && used < count ? received[used++] : -1;
    return true;
}

/* -1 for a file that is missing. False if the keeper does not answer in time. */
static bool open_resolver_files(int network, int files[VIEW_RESOLVER_FILES])
{
    /* Answers that came too late. */
    while (receive_resolver_files(network, files))
        for (size_t i = 0; i < VIEW_RESOLVER_FILES; i++)
            fd_close(&files[i]);
    return send(network, "", 1, MSG_NOSIGNAL) == 1 && poll(&(struct pollfd){network, POLLIN, 0}, 1, ANSWER_MS) > 0 &&
           receive_resolver_files(network, files);
}

void network_prepare(struct network *network, struct role *role)
{
    network->role = role;
    role->follows_network = !role->sandbox.without_namespaces;
    for (size_t i = 0; role->follows_network && i < VIEW_RESOLVER_FILES; i++)
        view_add(&role->sandbox.view, VIEW_FILE, view_resolver_files[i], "", RIGHT_READ | RIGHT_WRITE);
}

static bool is_same(const struct stat *old, const struct stat *new)
{
    return old->st_dev == new->st_dev && old->st_ino == new->st_ino &&
           old->st_size == new->st_size &&memcmp(&old->st_ctim, &new->st_ctim, sizeof old->st_ctim) == 0;
}

/* Returns whether the text has changed. A lookup in another thread may be reading, so the copy is never emptied first.
 */
static bool copy(const char *path, int original)
{
    AUTO_BUFFER old = {0};
    AUTO_BUFFER new = {0};
    struct error error;
    if (original >= 0 && !fd_read_all(original, LIMIT_FILE_BYTES, &new, &error)) {
        say("%s is not used: %s", path, error.text);
        return false;
    }
    /* A policy that grants all of /etc shows the host's own file once that has been replaced. */
    AUTO_CLOSE int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return true;
    if (fd_read_all(file, LIMIT_FILE_BYTES, &old, &error) && strcmp(buffer_text(&old), buffer_text(&new)) == 0)
        return false;
    if (lseek(file, 0, SEEK_SET) < 0 || !fd_write_all(file, buffer_text(&new), new.length) ||
        ftruncate(file, (off_t) new.length) < 0)
        say("cannot follow the change of %s: %s", path, strerror(errno));
    return true;
}

static bool update(struct network *network)
{
    int files[VIEW_RESOLVER_FILES];
    bool has_changed = false;
    if (!open_resolver_files(network->role->network, files))
        return false;
    for (size_t i = 0; i < VIEW_RESOLVER_FILES; i++) {
        AUTO_CLOSE int file = files[i];
        struct stat status = {0};
        if ((file >= 0 && fstat(file, &status) < 0) || is_same(&network->copied[i], &status))
            continue;
        network->copied[i] = status;
        has_changed |= copy(view_resolver_files[i], file);
    }
    return has_changed;
}

static bool is_lost(const char *address)
{
    struct sockaddr_in v4 = {AF_INET};
    struct sockaddr_in6 v6 = {AF_INET6};
    bool is_v4 = inet_pton(AF_INET, address, &v4.sin_addr) == 1;
    inet_pton(AF_INET6, address, &v6.sin6_addr);
    AUTO_CLOSE int probe = socket(is_v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return bind(probe, is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6, is_v4 ? sizeof v4 : sizeof v6) < 0 &&
           errno == EADDRNOTAVAIL;
}

/* A connection from a lost address fails only after a quarter of an hour. */
static bool has_lost_an_address(struct network *network)
{
    for (size_t i = 0; i < network->own_addresses.count; i++)
        if (is_lost(network->own_addresses.items[i])) {
            list_free(&network->own_addresses);
            return true;
        }
    return false;
}

long network_follow(struct network *network)
{
    int64_t now = clock_ms();
    if (now - network->checked_ms >= REST_MS) {
        bool has_new_files = network->role->follows_network && update(network) && network->checked_ms;
        if (has_lost_an_address(network) || has_new_files)
            network->changed_ms = now;
        network->checked_ms = now;
    }
    return network->changed_ms ? (now - network->changed_ms) / 1000 : -1;
}
