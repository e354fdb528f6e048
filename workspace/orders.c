#include "workspace/orders.h"

#include "base/buffer.h"
#include "manifest/paths.h"

#include <string.h>
#include <sys/socket.h>

bool order_send(int socket, int letter, const char *first, const char *second, const char *third)
{
    const char *const texts[MESSAGE_TEXTS] = {first, second, third};
    AUTO_BUFFER message = {0};
    buffer_printf(&message, "%c", letter);
    for (size_t i = 0; i < MESSAGE_TEXTS; i++) {
        buffer_printf(&message, "%.*s", PATH_MAX, texts[i] ? texts[i] : "");
        buffer_append(&message, "", 1);
    }
    return TEMP_FAILURE_RETRY(send(socket, message.data, message.length, MSG_NOSIGNAL)) > 0;
}

struct list *order_list(struct path_lists *lists, const char *letter)
{
    return *letter == 'p' ? &lists->protect : *letter == 'h' ? &lists->hide : &lists->yielding;
}

bool order_receive(int socket, int flags, struct order_message *message)
{
    errno = 0;
    ssize_t length = TEMP_FAILURE_RETRY(recv(socket, message->bytes, sizeof message->bytes - MESSAGE_TEXTS, flags));
    if (length <= 0)
        return false;
    memset(message->bytes + length, 0, MESSAGE_TEXTS);
    message->letter = message->bytes[0];
    const char *text = message->bytes + 1;
    for (size_t i = 0; i < MESSAGE_TEXTS; i++, text += strlen(text) + 1)
        message->texts[i] = text;
    return true;
}
