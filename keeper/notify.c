#include "keeper/notify.h"

#include "base/error.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

void notify_send(enum notice notice)
{
    static const char *const texts[NOTICE_COUNT] = {
        [NOTICE_READY] = "READY=1", [NOTICE_ALIVE] = "WATCHDOG=1", [NOTICE_STOPPING] = "STOPPING=1"};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("NOTIFY_SOCKET");
    size_t length = name ? strlen(name) : 0;
    if (!length || length >= sizeof address.sun_path || notice >= NOTICE_COUNT)
        return;
    memcpy(address.sun_path, name, length + 1);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(fd, texts[notice], strlen(texts[notice]), MSG_NOSIGNAL, (void *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        say("cannot send %s to NOTIFY_SOCKET: %s", texts[notice], strerror(errno));
}
