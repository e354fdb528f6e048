#include "session/visit.h"

#include "io/socket.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

static int announce(int lifeline, char step)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    while (!message_send(lifeline, &step, 1, &far, 1))
        if (errno != EAGAIN || poll(&(struct pollfd){lifeline, POLLOUT}, 1, -1) < 0)
            return -1;
    return fd_take(&near);
}

/* Here and at the end, all syncers are asked before any is waited for, so that they work side by side. */
bool visit_begin(const struct workspace_sockets *lifelines, bool names_git, struct workspace_sockets *visit)
{
    for (size_t i = 0; i < lifelines->count; i++) {
        int socket = announce(lifelines->fds[i], names_git ? VISIT_BEGIN_WITH_GIT : VISIT_BEGIN);
        if (socket < 0)
            return false;
        visit->fds[visit->count++] = socket;
    }
    for (size_t i = 0; i < visit->count; i++) {
        char step;
        errno = ECONNABORTED;
        if (recv(visit->fds[i], &step, 1, 0) != 1 || step != VISIT_ANSWER)
            return false;
    }
    return true;
}

static void send_all(const struct workspace_sockets *visit, char step)
{
    for (size_t i = 0; i < visit->count; i++)
        if (send(visit->fds[i], &step, 1, MSG_NOSIGNAL) < 0)
            shutdown(visit->fds[i], SHUT_RDWR);
}

/* Appends to `notice`. */
static bool await_answer(int socket, char notice[VISIT_NOTICE_BYTES])
{
    char message[VISIT_NOTICE_BYTES];
    bool may_go_on = true;
    ssize_t length;
    while ((length = recv(socket, message, sizeof message, 0)) > 0 && message[0] == VISIT_STOP)
        may_go_on = false;
    size_t used = strlen(notice);
    if (length > 1)
        snprintf(notice + used, VISIT_NOTICE_BYTES - used, "%s%.*s", used ? "; " : "", (int)length - 1, message + 1);
    return may_go_on && length > 0;
}

bool visit_end(const struct workspace_sockets *visit, bool has_processes, char notice[VISIT_NOTICE_BYTES])
{
    bool may_go_on = true;
    notice[0] = '\0';
    send_all(visit, has_processes ? VISIT_END : VISIT_END_ALL);
    for (size_t i = 0; i < visit->count; i++)
        may_go_on &= await_answer(visit->fds[i], notice);
    return may_go_on;
}

void visit_leave(const struct workspace_sockets *visit)
{
    send_all(visit, VISIT_LEAVE);
}
