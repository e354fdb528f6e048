#include "session/visit.h"

#include "io/socket.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

int visit_begin(int lifeline, bool names_git)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    char step = names_git ? VISIT_BEGIN_WITH_GIT : VISIT_BEGIN;
    while (!message_send(lifeline, &step, 1, &far, 1))
        if (errno != EAGAIN || poll(&(struct pollfd){lifeline, POLLOUT}, 1, -1) < 0)
            return -1;
    fd_close(&far);
    errno = ECONNABORTED;
    return recv(near, &step, 1, 0) == 1 && step == VISIT_ANSWER ? fd_take(&near) : -1;
}

bool visit_end(int visit, bool has_processes, char notice[VISIT_NOTICE_BYTES])
{
    char message[VISIT_NOTICE_BYTES + 1] = {has_processes ? VISIT_END : VISIT_END_ALL};
    bool may_go_on = true;
    ssize_t length = send(visit, message, 1, MSG_NOSIGNAL);
    while (length > 0 && (length = recv(visit, message, VISIT_NOTICE_BYTES, 0)) > 0 && message[0] == VISIT_STOP)
        may_go_on = false;
    message[length > 0 ? length : 1] = '\0';
    memcpy(notice, message + 1, VISIT_NOTICE_BYTES);
    return may_go_on && length > 0;
}

void visit_leave(int visit)
{
    send(visit, &(char){VISIT_LEAVE}, 1, MSG_NOSIGNAL);
}
