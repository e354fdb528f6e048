#include "upstream/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    uint8_t prefix[16];
    unsigned bits;
    const char *restriction; /* NULL for a public range */
    size_t embedded_at;      /* if not 0, the IPv4 address at this byte decides */
};

static const char loopback[] = "a loopback address", private[] = "a private address",
                  link_local[] = "a link-local address", reserved[] = "a reserved address",
                  multicast[] = "a multicast address";

/* From IANA's special-purpose registries. The first match decides, and the last row matches everything. */
static const struct range ranges_v4[] = {
    {{0}, 8, reserved},
    {{10}, 8, private},
    {{100, 64}, 10, private},
    {{127}, 8, loopback},
    {{168, 63, 129, 16}, 32, private}, /* Azure's host agent */
    {{169, 254}, 16, link_local},
    {{172, 16}, 12, private},
    {{192, 0, 0}, 24, reserved},
    {{192, 0, 2}, 24, reserved},
    {{192, 88, 99}, 24, reserved},
    {{192, 168}, 16, private},
    {{198, 18}, 15, reserved},
    {{198, 51, 100}, 24, reserved},
    {{203, 0, 113}, 24, reserved},
    {{224}, 4, multicast},
    {{240}, 4, reserved},
    {{0}, 0, NULL},
};

static const struct range ranges_v6[] = {
    {{[15] = 1}, 128, loopback},
    {{[10] = 0xff, 0xff}, 96, .embedded_at = 12},   /* IPv4-mapped */
    {{0, 0x64, 0xff, 0x9b}, 96, .embedded_at = 12}, /* NAT64 */
    {{0x20, 0x02}, 16, .embedded_at = 2},           /* 6to4 */
    {{0x20, 0x01}, 23, reserved},                   /* Teredo and other protocol assignments */
    {{0x20, 0x01, 0x0d, 0xb8}, 32, reserved},
    {{0x3f, 0xff}, 20, reserved},
    {{0x20}, 3, NULL},
    {{0xfc}, 7, private},
    {{0xfe, 0x80}, 10, link_local},
    {{0xff}, 8, multicast},
    {{0}, 0, reserved},
};

static const struct range *find_range(const struct range *range, const uint8_t *bytes)
{
    for (;; range++) {
        unsigned whole = range->bits / 8, rest = range->bits % 8;
        if (memcmp(bytes, range->prefix, whole) == 0 &&
            (!rest || !((bytes[whole] ^ range->prefix[whole]) >> (8 - rest))))
            return range;
    }
}

static const char *restriction_v6(const uint8_t *bytes)
{
    const struct range *range = find_range(ranges_v6, bytes);
    return range->embedded_at ? find_range(ranges_v4, bytes + range->embedded_at)->restriction : range->restriction;
}

const char *address_restriction(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return find_range(ranges_v4, (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr)->restriction;
    if (address->sa_family == AF_INET6)
        return restriction_v6(((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr);
    return "not an IP address";
}

bool address_is_this_machine(const char *host)
{
    AUTO_FREE char *bare = text_slice(host + (*host == '['), strcspn(host + (*host == '['), "]"));
    uint8_t bytes[16];
    if (inet_pton(AF_INET, bare, bytes) == 1)
        return find_range(ranges_v4, bytes)->restriction == loopback;
    if (inet_pton(AF_INET6, bare, bytes) == 1)
        return restriction_v6(bytes) == loopback;
    return text_equal(bare, "localhost") || text_ends(bare, ".localhost");
}
