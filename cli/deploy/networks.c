#include "cli/deploy/networks.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

#define SUBNET_END ".0/24"
/* A /24 holds sixteen /28s. Seven edges and two ways out are the most that a manifest needs. */
enum { NETWORK_SIZE = 16, NETWORK_BITS = 28 };

bool networks_check_subnet(const char *subnet, struct error *error)
{
    AUTO_FREE char *first = text_slice(subnet, strcspn(subnet, "/"));
    struct in_addr address;
    bool is_valid = inet_pton(AF_INET, first, &address) == 1 && text_equal(subnet + strlen(first), "/24");
    return (is_valid && text_ends(subnet, SUBNET_END)) || fail(error, "--subnet must have the form 10.20.30.0/24");
}

static void add_network(json_t *networks, const char *from, const char *to, const char *subnet)
{
    json_t *network =
        json_pack("{s:o, s:b}", "network", json_sprintf("%s-%s", from, to), "leads_out", text_equal(to, "outside"));
    if (subnet)
        json_object_set_new(network, "subnet",
                            json_sprintf("%.*s.%zu/%d", (int)(strlen(subnet) - strlen(SUBNET_END)), subnet,
                                         json_array_size(networks) * NETWORK_SIZE, NETWORK_BITS));
    json_array_append_new(networks, network);
}

json_t *networks_for_compose(const json_t *roles, const char *subnet)
{
    json_t *networks = json_array();
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const json_t *role = json_array_get(roles, i), *callers = json_object_get(role, "callers");
        const char *name = member_text(role, "role");
        for (size_t j = 0; j < json_array_size(callers); j++)
            add_network(networks, member_text(json_array_get(callers, j), "peer"), name, subnet);
        if (!json_array_size(callers))
            add_network(networks, "operator", name, subnet);
        if (json_array_size(json_object_get(role, "ports")))
            add_network(networks, name, "outside", subnet);
    }
    return networks;
}

static bool is_link_local(const char *address)
{
    unsigned char bytes[sizeof(struct in6_addr)];
    if (inet_pton(AF_INET, address, bytes) == 1)
        return bytes[0] == 169 && bytes[1] == 254;
    return inet_pton(AF_INET6, address, bytes) == 1 && bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

json_t *networks_link_local_resolvers(void)
{
    json_t *resolvers = json_array();
    AUTO_BUFFER text = {0};
    AUTO_LIST lines = {0};
    struct error ignored;
    if (file_read("/etc/resolv.conf", MIB, &text, &ignored))
        list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        if (!text_starts(lines.items[i], "nameserver"))
            continue;
        const char *start = lines.items[i] + strlen("nameserver");
        start += strspn(start, " \t");
        AUTO_FREE char *address = text_slice(start, strcspn(start, " \t\r%"));
        if (is_link_local(address))
            json_array_append_new(resolvers, json_string(address));
    }
    return resolvers;
}
