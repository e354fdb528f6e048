/*
 * Tries one action for each line "DOOR ARGUMENT" of standard input, on files, sockets and processes that the test set
 * up, and prints "open", "closed REASON", or "unprepared" if it did not get as far as the door.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each door is tried in a child, whose exit status is the answer: one of these, or an errno. */
enum { OPEN = 200, UNPREPARED = 201, ANSWER_MS = 5000 };
#define PROOF "exit(200)" /* this program and Python exit with OPEN when given -c PROOF */

static int outcome(bool succeeded)
{
    return succeeded ? OPEN : errno;
}

static int run_interpreter(const char *path)
{
    execl(path, path, "-c", strstr(path, "python") ? PROOF : "exit 200", NULL);
    return errno;
}

static bool copy_self(int to)
{
    char data[4096];
    int from = open("/proc/self/exe", O_RDONLY);
    ssize_t length;
    while ((length = read(from, data, sizeof data)) > 0)
        if (write(to, data, (size_t)length) != length)
            return false;
    return length == 0;
}

static bool plant(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    return copy_self(file) && close(file) == 0;
}

static int run_planted(const char *path)
{
    if (!plant(path))
        return UNPREPARED;
    execl(path, path, "-c", PROOF, NULL);
    return errno;
}

static int find_loader(struct dl_phdr_info *object, size_t size, void *loader)
{
    (void)size;
    if (strstr(object->dlpi_name, "/ld-linux"))
        *(const char **)loader = object->dlpi_name;
    return 0;
}

static int run_through_loader(const char *path)
{
    const char *loader = NULL;
    dl_iterate_phdr(find_loader, (void *)&loader);
    if (!loader || !plant(path))
        return UNPREPARED;
    execl(loader, loader, path, "-c", PROOF, NULL);
    return errno;
}

static int run_memfd(const char *name)
{
    int file = memfd_create(name, 0);
    if (file < 0)
        return errno;
    if (!copy_self(file))
        return UNPREPARED;
    fexecve(file, (char *[]){"memfd", "-c", PROOF, NULL}, environ);
    return errno;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static int send_signal(const char *pid)
{
    return outcome(kill(number(pid), 0) == 0);
}

static int trace(const char *pid)
{
    return outcome(ptrace(PTRACE_SEIZE, number(pid), 0, 0) == 0);
}

static int read_file(const char *path)
{
    return outcome(open(path, O_RDONLY) >= 0);
}

static int write_file(const char *path)
{
    return outcome(open(path, O_WRONLY) >= 0);
}

static int move_file(const char *path)
{
    char other[PATH_MAX + sizeof ".moved"];
    snprintf(other, sizeof other, "%s.moved", path);
    if (access(path, F_OK) < 0)
        return UNPREPARED;
    return outcome(rename(path, other) == 0 && rename(other, path) == 0);
}

/* By way of its folder, since a path may be longer than sun_path. */
static int connect_unix(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *slash = strrchr(name, '/');
    if (slash && chdir(strndupa(name, (size_t)(slash - name))) < 0)
        return errno;
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%s", slash ? slash + 1 : name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    return outcome(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address.sun_family + length) == 0);
}

static int connect_loopback(int type, const char *port)
{
    struct sockaddr_in address = {AF_INET, htons(number(port)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    return fd >= 0 && connect(fd, (void *)&address, sizeof address) == 0 ? fd : -1;
}

static int connect_tcp(const char *port)
{
    return outcome(connect_loopback(SOCK_STREAM, port) >= 0);
}

/* As a DNS query would travel. */
static int ask_udp(const char *port)
{
    char byte = '?';
    int fd = connect_loopback(SOCK_DGRAM, port);
    errno = ETIMEDOUT;
    return outcome(fd >= 0 && write(fd, &byte, 1) == 1 && poll(&(struct pollfd){fd, POLLIN}, 1, ANSWER_MS) == 1 &&
                   read(fd, &byte, 1) == 1);
}

/* On a new terminal of its own, where the kernel's own check of the controlling terminal passes. */
static int inject_input(const char *text)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    const char *name = master >= 0 && unlockpt(master) == 0 && setsid() >= 0 ? ptsname(master) : NULL;
    int terminal = name ? open(name, O_RDWR) : -1;
    signal(SIGHUP, SIG_IGN);
    return terminal < 0 ? UNPREPARED : outcome(ioctl(terminal, TIOCSTI, text) == 0);
}

static const struct door {
    const char *name;
    int (*try)(const char *argument);
} doors[] = {
    {"interpreter", run_interpreter},
    {"planted", run_planted},
    {"loader", run_through_loader},
    {"memfd", run_memfd},
    {"signal", send_signal},
    {"trace", trace},
    {"read", read_file},
    {"write", write_file},
    {"move", move_file},
    {"unix", connect_unix},
    {"tcp", connect_tcp},
    {"udp", ask_udp},
    {"inject", inject_input},
    {0},
};

static int try_door(const char *name, const char *argument)
{
    const struct door *door = doors;
    while (door->name && strcmp(door->name, name) != 0)
        door++;
    pid_t child = door->name && argument ? fork() : -1;
    if (child == 0)
        _exit(door->try(argument));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : UNPREPARED;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[2], PROOF) == 0)
        return OPEN;
    for (char line[PATH_MAX]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        char *argument = line;
        const char *name = strsep(&argument, " ");
        int answer = try_door(name, argument);
        if (answer == OPEN || answer == UNPREPARED)
            puts(answer == OPEN ? "open" : "unprepared");
        else
            printf("closed %s\n", strerrorname_np(answer) ? strerrorname_np(answer) : "by-the-loader");
        fflush(stdout);
    }
    return 0;
}
