#include "bash/client/client.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

void input_open(struct input *input)
{
    struct stat status;
    *input = (struct input){.kind = INPUT_DEVICE, .copy = {-1, -1}};
    if (fstat(STDIN_FILENO, &status) < 0 || (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)))
        input->kind = INPUT_NONE;
    else if (S_ISREG(status.st_mode))
        input->kind = INPUT_FILE;
    else if (S_ISSOCK(status.st_mode))
        input->kind = INPUT_SOCKET;
    else if (S_ISFIFO(status.st_mode) && pipe2(input->copy, O_CLOEXEC) == 0)
        input->kind = INPUT_PIPE;
}

bool input_is_wanted(const struct input *input)
{
    /* Reading a terminal from the background would stop this process, though its command may read nothing. */
    return input->kind != INPUT_NONE && !input->outstanding &&
           (input->kind != INPUT_DEVICE || terminal_is_foreground());
}

static ssize_t look(const struct input *input, char data[LIMIT_FRAME_BYTES])
{
    if (input->kind == INPUT_FILE)
        return pread(STDIN_FILENO, data, LIMIT_FRAME_BYTES, lseek(STDIN_FILENO, 0, SEEK_CUR));
    if (input->kind == INPUT_SOCKET)
        return recv(STDIN_FILENO, data, LIMIT_FRAME_BYTES, MSG_PEEK | MSG_DONTWAIT);
    if (input->kind == INPUT_DEVICE)
        return read(STDIN_FILENO, data, LIMIT_FRAME_BYTES);
    ssize_t length = tee(STDIN_FILENO, input->copy[1], LIMIT_FRAME_BYTES, SPLICE_F_NONBLOCK);
    return length > 0 ? read(input->copy[0], data, LIMIT_FRAME_BYTES) : length;
}

ssize_t input_peek(struct input *input, char data[LIMIT_FRAME_BYTES])
{
    ssize_t length = look(input, data);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return -1;
    if (length <= 0) {
        input->kind = INPUT_NONE;
        return 0;
    }
    input->outstanding = (size_t)length;
    return length;
}

void input_consume(struct input *input, size_t length)
{
    static char dropped[LIMIT_FRAME_BYTES];
    length = length < input->outstanding ? length : input->outstanding;
    input->outstanding -= length;
    if (input->kind == INPUT_FILE) {
        lseek(STDIN_FILENO, (off_t)length, SEEK_CUR);
        return;
    }
    /* Another reader may have taken it meanwhile, so this must not wait. */
    while (input->kind != INPUT_DEVICE && length && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0) {
        ssize_t taken = read(STDIN_FILENO, dropped, length);
        if (taken <= 0)
            return;
        length -= (size_t)taken;
    }
}
