#include "launcher/rules/guests.h"

#include "base/memory.h"
#include "io/socket.h"

#include <sys/socket.h>

void guests_new(struct guests *guests, const struct manifest *manifest)
{
    guests->count = manifest->bash.profiles.count + 1;
    guests->items = allocate(guests->count * sizeof *guests->items);
    for (size_t i = 0; i < guests->count; i++)
        guests->items[i] = (struct guest_handles){-1, {-1, -1, -1}};
}

int guests_link(struct guests *guests, size_t index, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot make a socket for a spawner"), -1;
    guests->items[index].link = ends[0];
    return ends[1];
}

bool guests_greet(struct guests *guests, struct error *error)
{
    for (size_t i = 0; i < guests->count; i++) {
        struct guest_handles *guest = &guests->items[i];
        uint32_t step;
        size_t count = LINK_HANDLES;
        if (guest->link >= 0 &&
            (message_receive(guest->link, &step, sizeof step, guest->handles, &count) <= 0 || count != LINK_HANDLES))
            return fail(error, "a spawner ended while it was starting");
    }
    return true;
}

void guests_free(struct guests *guests)
{
    for (size_t i = 0; i < guests->count; i++) {
        fd_close(&guests->items[i].link);
        for (size_t at = 0; at < LINK_HANDLES; at++)
            fd_close(&guests->items[i].handles[at]);
    }
    free(guests->items);
    *guests = (struct guests){0};
}

const struct guest_rules *guests_rules(const struct manifest *manifest, size_t index)
{
    return index < manifest->bash.profiles.count ? &manifest->bash.profiles.items[index].guest : &manifest->app.guest;
}

const char *guests_profile(const struct manifest *manifest, size_t index)
{
    return index < manifest->bash.profiles.count ? manifest->bash.profiles.items[index].name : NULL;
}
