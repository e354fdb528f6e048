#include "launcher/setup/signer.h"

#include "base/child.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "io/socket.h"
#include "session/ssh_agent.h"

#include <string.h>
#include <sys/socket.h>

enum { PATIENCE_SECONDS = 2 };

int signer_connect(const struct list *keys)
{
    AUTO_FREE char *address = text_format("unix:%s", getenv("SSH_AUTH_SOCK") ? getenv("SSH_AUTH_SOCK") : "");
    struct endpoint endpoint;
    struct error ignored;
    AUTO_CLOSE int agent = endpoint_parse(address, &endpoint, &ignored) ? socket_connect(&endpoint, &ignored) : -1;
    AUTO_BUFFER question = {0};
    AUTO_BUFFER answer = {0};
    buffer_append(&question, &(char){SSH_AGENT_LIST}, 1);
    if (agent < 0 || !ssh_agent_send(agent, &question) || !ssh_agent_receive(agent, PATIENCE_SECONDS, &answer))
        return -1;
    for (size_t i = 0; i < keys->count; i++) {
        AUTO_BUFFER key = {0};
        if (ssh_key_decode(keys->items[i], &key) && memmem(buffer_text(&answer), answer.length, key.data, key.length))
            return fd_take(&agent);
    }
    return -1;
}

int signer_start(int agent, const char *path, const struct list *keys, bool best_effort, struct error *error)
{
    AUTO_FREE char *address = text_format("unix:%s", path);
    AUTO_CLOSE int listener = socket_listen(address, error);
    int ends[2];
    if (listener < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot start the signer"), -1;
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    AUTO_LIST command = {0};
    list_adopt(&command, path_of_program("sharness.bridge"));
    list_add(&command, "--sign");
    list_printf(&command, "--listen=fd:%d", listener);
    list_printf(&command, "--agent=fd:%d", agent);
    list_printf(&command, "--lifeline=fd:%d", far);
    for (size_t i = 0; i < keys->count; i++)
        list_printf(&command, "--key=%s", keys->items[i]);
    if (best_effort)
        list_add(&command, "--best-effort");
    const int fds[] = {listener, agent, far};
    pid_t child =
        child_start(&(struct child){command.items, (char *[]){NULL}, .fds = fds, .fd_count = COUNT(fds)}, error);
    if (child < 0 || (process_wait(child) != 0 && !fail(error, "the signer of commits did not start")))
        return -1;
    return fd_take(&near);
}
