#include "session/ssh_agent.h"

#include "base/process.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>

/* What PROTOCOL.sshsig puts first in all that it signs. */
#define MAGIC "SSHSIG"

struct cursor {
    const char *at;
    size_t left;
};

static bool receive_exactly(int socket, char *data, size_t length, int64_t deadline_ms)
{
    for (size_t done = 0; done < length;) {
        int64_t left_ms = deadline_ms < 0 ? -1 : deadline_ms - clock_ms();
        if ((deadline_ms >= 0 && left_ms <= 0) || poll(&(struct pollfd){socket, POLLIN}, 1, (int)left_ms) <= 0)
            return false;
        ssize_t received = recv(socket, data + done, length - done, MSG_DONTWAIT);
        if (received <= 0)
            return false;
        done += (size_t)received;
    }
    return true;
}

bool ssh_agent_receive(int socket, int seconds, struct buffer *message)
{
    int64_t deadline_ms = seconds < 0 ? -1 : clock_ms() + seconds * 1000L;
    uint32_t length;
    if (!receive_exactly(socket, (char *)&length, sizeof length, deadline_ms) || !(length = ntohl(length)) ||
        length > LIMIT_SSH_AGENT_BYTES ||
        !receive_exactly(socket, buffer_reserve(message, length), length, deadline_ms))
        return false;
    buffer_commit(message, length);
    return true;
}

static void append_string(struct buffer *message, const char *data, size_t length)
{
    buffer_append(message, &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    buffer_append(message, data, length);
}

/* Each that it sends is far smaller than a socket's buffer, so it never waits. */
bool ssh_agent_send(int socket, const struct buffer *message)
{
    AUTO_BUFFER framed = {0};
    append_string(&framed, message->data, message->length);
    return send(socket, framed.data, framed.length, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)framed.length;
}

bool ssh_key_decode(const char *key, struct buffer *blob)
{
    size_t length;
    unsigned char *room = (unsigned char *)buffer_reserve(blob, strlen(key));
    if (!room ||
        sodium_base642bin(room, strlen(key), key, strlen(key), NULL, &length, NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
        return false;
    buffer_commit(blob, length);
    return length > 0;
}

void ssh_agent_list(const struct list *keys, struct buffer *answer)
{
    AUTO_BUFFER listed = {0};
    uint32_t count = 0;
    for (size_t i = 0; i < keys->count; i++) {
        AUTO_BUFFER blob = {0};
        if (!ssh_key_decode(keys->items[i], &blob))
            continue;
        append_string(&listed, blob.data, blob.length);
        append_string(&listed, "", 0);
        count++;
    }
    buffer_append(answer, &(char){SSH_AGENT_KEYS}, 1);
    buffer_append(answer, &(uint32_t){htonl(count)}, sizeof count);
    buffer_append(answer, buffer_text(&listed), listed.length);
}

static bool take(struct cursor *cursor, size_t length, struct cursor *taken)
{
    if (length > cursor->left)
        return false;
    *taken = (struct cursor){cursor->at, length};
    *cursor = (struct cursor){cursor->at + length, cursor->left - length};
    return true;
}

static bool take_string(struct cursor *cursor, struct cursor *string)
{
    uint32_t length;
    if (!take(cursor, sizeof length, string))
        return false;
    memcpy(&length, string->at, sizeof length);
    return take(cursor, ntohl(length), string);
}

static bool holds(struct cursor cursor, const char *data, size_t length)
{
    return cursor.left == length && memcmp(cursor.at, data, length) == 0;
}

static bool is_gits(struct cursor data)
{
    struct cursor magic, name, reserved, algorithm, hash;
    if (!take(&data, strlen(MAGIC), &magic) || !take_string(&data, &name) || !take_string(&data, &reserved) ||
        !take_string(&data, &algorithm) || !take_string(&data, &hash) || data.left)
        return false;
    return holds(magic, MAGIC, strlen(MAGIC)) && holds(name, "git", strlen("git")) && !reserved.left &&
           algorithm.left == strlen("sha512") && hash.left <= crypto_hash_sha512_BYTES;
}

bool ssh_agent_signs_for_git(const char *message, size_t length, const struct list *keys)
{
    struct cursor rest = {message, length}, kind, key, data;
    if (!take(&rest, 1, &kind) || *kind.at != SSH_AGENT_SIGN || !take_string(&rest, &key) ||
        !take_string(&rest, &data) || rest.left != sizeof(uint32_t) || !is_gits(data))
        return false;
    for (size_t i = 0; i < keys->count; i++) {
        AUTO_BUFFER blob = {0};
        if (ssh_key_decode(keys->items[i], &blob) && holds(key, blob.data, blob.length))
            return true;
    }
    return false;
}
