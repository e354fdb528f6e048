#include "base/file.h"
#include "base/text.h"
#include "bash/client/client.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* GUEST_SHELL_SOCKET, whose header needs more than the C library. */
#define USUAL_SOCKET "unix:@sharness-shell"

static bool connect_bridge(struct wire *wire, struct error *error)
{
    const char *given = getenv("SHARNESS_AI_SHELL_SOCKET"), *name = given ? given : USUAL_SOCKET;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!text_starts(name, "unix:") || strlen(name) - strlen("unix:") >= sizeof address.sun_path)
        return fail(error, "SHARNESS_AI_SHELL_SOCKET must be unix:PATH, with a path of under %zu bytes",
                    sizeof address.sun_path);
    size_t length = strlen(name) - strlen("unix:");
    memcpy(address.sun_path, name + strlen("unix:"), length);
    if (address.sun_path[0] == '@')
        address.sun_path[0] = '\0';
    wire->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return (wire->fd >= 0 && TEMP_FAILURE_RETRY(connect(wire->fd, (void *)&address, size)) == 0) ||
           fail_errno(error,
                      "this works only for the app of a session whose manifest has the edge app→bash; "
                      "cannot connect to %s",
                      name);
}

bool wire_open(struct wire *wire, const struct invocation *invocation, struct error *error)
{
    *wire = (struct wire){.fd = -1};
    AUTO_BUFFER encoded = {.limit = LIMIT_INVOCATION_BYTES};
    invocation_encode(invocation, &encoded);
    if (encoded.overflowed)
        return fail(error, "the arguments and environment are larger than %zu bytes", LIMIT_INVOCATION_BYTES);
    if (!connect_bridge(wire, error))
        return false;
    wire_send(wire, FRAME_START, encoded.data, encoded.length);
    return true;
}

void wire_send(const struct wire *wire, enum frame_type type, const void *payload, size_t length)
{
    unsigned char head[FRAME_HEAD_BYTES];
    frame_put_head(head, type, length);
    AUTO_BUFFER frame = {0};
    buffer_append(&frame, head, sizeof head);
    if (length)
        buffer_append(&frame, payload, length);
    if (!fd_write_all(wire->fd, frame.data, frame.length))
        shutdown(wire->fd, SHUT_WR);
}

void wire_send_number(const struct wire *wire, enum frame_type type, uint32_t number)
{
    unsigned char payload[FRAME_NUMBER_BYTES];
    frame_put_number(payload, number);
    wire_send(wire, type, payload, sizeof payload);
}

bool wire_receive(struct wire *wire)
{
    if (wire->taken)
        buffer_consume(&wire->received, wire->taken);
    wire->taken = 0;
    /* More than one frame can be left over only if it is malformed. */
    char *room = wire->received.length <= FRAME_HEAD_BYTES + LIMIT_FRAME_BYTES
                     ? buffer_reserve(&wire->received, 2 * LIMIT_FRAME_BYTES)
                     : NULL;
    ssize_t length = room ? TEMP_FAILURE_RETRY(read(wire->fd, room, 2 * LIMIT_FRAME_BYTES)) : -1;
    if (length > 0)
        buffer_commit(&wire->received, (size_t)length);
    return length > 0;
}

const char *wire_next(struct wire *wire, struct frame *frame)
{
    size_t left = wire->received.length - wire->taken;
    const char *head = buffer_text(&wire->received) + wire->taken;
    if (left < FRAME_HEAD_BYTES || !frame_get_head((const unsigned char *)head, false, frame) ||
        left - FRAME_HEAD_BYTES < frame->length)
        return NULL;
    wire->taken += FRAME_HEAD_BYTES + frame->length;
    return head + FRAME_HEAD_BYTES;
}

void wire_close(struct wire *wire)
{
    fd_close(&wire->fd);
    buffer_free(&wire->received);
}
