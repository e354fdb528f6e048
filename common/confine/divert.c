/*
 * One nftables transaction. In nft's own words:
 *
 *   table ip sharness {
 *     chain spare  { type filter hook output priority raw;  ip daddr != RANGE ip saddr != RANGE notrack }
 *     chain divert { type nat hook output priority dstnat;  ip daddr RANGE ip protocol tcp dnat to GATE:PORT
 *                                                           ip daddr GATE ip protocol udp udp dport 53 dnat to
 * GATE:PORT }
 *   }
 *
 * The first chain keeps a sandbox's traffic with its own servers out of the kernel's table of connections.
 */
#include "confine/divert.h"

#include "base/buffer.h"
#include "base/process.h"
#include "confine/steps.h"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netlink.h>

#define TABLE "sharness"

enum { DNS_PORT = 53, DEEPEST = 6 };

struct batch {
    struct buffer bytes;
    size_t message;        /* where the latest one starts */
    size_t nests[DEEPEST]; /* where each open attribute starts */
    unsigned depth;
};

static void put(struct batch *batch, const void *data, size_t length)
{
    buffer_append(&batch->bytes, data, length);
    buffer_append(&batch->bytes, "\0\0\0", NLMSG_ALIGN(length) - length);
    uint32_t size = (uint32_t)(batch->bytes.length - batch->message);
    memcpy(batch->bytes.data + batch->message, &size, sizeof size);
}

static void put_message(struct batch *batch, uint16_t type, uint16_t flags)
{
    batch->message = batch->bytes.length;
    put(batch, &(struct nlmsghdr){.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags}, sizeof(struct nlmsghdr));
    put(batch, &(struct nfgenmsg){NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}, sizeof(struct nfgenmsg));
}

static void put_bytes(struct batch *batch, uint16_t type, const void *data, size_t length)
{
    put(batch, &(struct nlattr){(uint16_t)(NLA_HDRLEN + length), type}, sizeof(struct nlattr));
    put(batch, data, length);
}

static void put_text(struct batch *batch, uint16_t type, const char *text)
{
    put_bytes(batch, type, text, strlen(text) + 1);
}

static void put_number(struct batch *batch, uint16_t type, uint32_t number)
{
    put_bytes(batch, type, &(uint32_t){htonl(number)}, sizeof number);
}

static void open_nest(struct batch *batch, uint16_t type)
{
    batch->nests[batch->depth++] = batch->bytes.length;
    put(batch, &(struct nlattr){0, NLA_F_NESTED | type}, sizeof(struct nlattr));
}

static void close_nests(struct batch *batch, unsigned depth)
{
    while (batch->depth > depth) {
        size_t start = batch->nests[--batch->depth];
        uint16_t size = (uint16_t)(batch->bytes.length - start);
        memcpy(batch->bytes.data + start, &size, sizeof size);
    }
}

/* The low `width` bytes of a number, as a packet holds them. */
static void put_value(struct batch *batch, uint16_t type, uint32_t number, size_t width)
{
    uint32_t packed = htonl(number);
    open_nest(batch, type);
    put_bytes(batch, NFTA_DATA_VALUE, (char *)&packed + sizeof packed - width, width);
    close_nests(batch, batch->depth - 1);
}

static void start_object(struct batch *batch, uint16_t command)
{
    close_nests(batch, 0);
    put_message(batch, NFNL_SUBSYS_NFTABLES << 8 | command, NLM_F_CREATE | NLM_F_APPEND);
}

static void add_chain(struct batch *batch, const char *name, const char *type, int priority)
{
    start_object(batch, NFT_MSG_NEWCHAIN);
    put_text(batch, NFTA_CHAIN_TABLE, TABLE);
    put_text(batch, NFTA_CHAIN_NAME, name);
    put_text(batch, NFTA_CHAIN_TYPE, type);
    open_nest(batch, NFTA_CHAIN_HOOK);
    put_number(batch, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(batch, NFTA_HOOK_PRIORITY, (uint32_t)priority);
}

static void start_rule(struct batch *batch, const char *chain)
{
    start_object(batch, NFT_MSG_NEWRULE);
    put_text(batch, NFTA_RULE_TABLE, TABLE);
    put_text(batch, NFTA_RULE_CHAIN, chain);
    open_nest(batch, NFTA_RULE_EXPRESSIONS);
}

static void start_expression(struct batch *batch, const char *name)
{
    close_nests(batch, 1);
    open_nest(batch, NFTA_LIST_ELEM);
    put_text(batch, NFTA_EXPR_NAME, name);
    open_nest(batch, NFTA_EXPR_DATA);
}

struct packet_field {
    uint32_t header, offset, width;
};

static const struct packet_field source = {NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, saddr), 4};
static const struct packet_field destination = {NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), 4};
static const struct packet_field protocol = {NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol), 1};
static const struct packet_field udp_port = {NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), 2};

static void add_match(struct batch *batch, struct packet_field field, uint32_t mask, enum nft_cmp_ops test,
                      uint32_t value)
{
    start_expression(batch, "payload");
    put_number(batch, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(batch, NFTA_PAYLOAD_BASE, field.header);
    put_number(batch, NFTA_PAYLOAD_OFFSET, field.offset);
    put_number(batch, NFTA_PAYLOAD_LEN, field.width);
    start_expression(batch, "bitwise");
    put_number(batch, NFTA_BITWISE_SREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_DREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_LEN, field.width);
    put_value(batch, NFTA_BITWISE_MASK, mask, field.width);
    put_value(batch, NFTA_BITWISE_XOR, 0, field.width);
    start_expression(batch, "cmp");
    put_number(batch, NFTA_CMP_SREG, NFT_REG_1);
    put_number(batch, NFTA_CMP_OP, test);
    put_value(batch, NFTA_CMP_DATA, value, field.width);
}

static void add_translation(struct batch *batch, const struct diversion *diversion)
{
    start_expression(batch, "immediate");
    put_number(batch, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(batch, NFTA_IMMEDIATE_DATA, diversion->gate, sizeof diversion->gate);
    start_expression(batch, "immediate");
    put_number(batch, NFTA_IMMEDIATE_DREG, NFT_REG_2);
    put_value(batch, NFTA_IMMEDIATE_DATA, diversion->port, sizeof diversion->port);
    start_expression(batch, "nat");
    put_number(batch, NFTA_NAT_TYPE, NFT_NAT_DNAT);
    put_number(batch, NFTA_NAT_FAMILY, NFPROTO_IPV4);
    put_number(batch, NFTA_NAT_REG_ADDR_MIN, NFT_REG_1);
    put_number(batch, NFTA_NAT_REG_PROTO_MIN, NFT_REG_2);
}

static void compose(struct batch *batch, const struct diversion *diversion)
{
    put_message(batch, NFNL_MSG_BATCH_BEGIN, 0);
    start_object(batch, NFT_MSG_NEWTABLE);
    put_text(batch, NFTA_TABLE_NAME, TABLE);

    add_chain(batch, "spare", "filter", NF_IP_PRI_RAW);
    start_rule(batch, "spare");
    add_match(batch, destination, diversion->mask, NFT_CMP_NEQ, diversion->range);
    add_match(batch, source, diversion->mask, NFT_CMP_NEQ, diversion->range);
    start_expression(batch, "notrack");

    add_chain(batch, "divert", "nat", NF_IP_PRI_NAT_DST);
    start_rule(batch, "divert");
    add_match(batch, destination, diversion->mask, NFT_CMP_EQ, diversion->range);
    add_match(batch, protocol, UINT32_MAX, NFT_CMP_EQ, IPPROTO_TCP);
    add_translation(batch, diversion);
    start_rule(batch, "divert");
    add_match(batch, destination, UINT32_MAX, NFT_CMP_EQ, diversion->gate);
    add_match(batch, protocol, UINT32_MAX, NFT_CMP_EQ, IPPROTO_UDP);
    add_match(batch, udp_port, UINT32_MAX, NFT_CMP_EQ, DNS_PORT);
    add_translation(batch, diversion);

    close_nests(batch, 0);
    put_message(batch, NFNL_MSG_BATCH_END, 0);
}

bool divert(const struct diversion *diversion, struct error *error)
{
    struct batch batch = {0};
    compose(&batch, diversion);
    AUTO_BUFFER bytes = batch.bytes;
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (kernel < 0 || send(kernel, bytes.data, bytes.length, 0) < 0)
        return fail_errno(error, "the kernel offers no nftables");
    /* The kernel has done the work by now, and has answered only if it failed. */
    struct {
        struct nlmsghdr header;
        int code;
    } answer = {0};
    if (recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) < 0 && errno == EAGAIN)
        return true;
    errno = -answer.code;
    return fail_errno(error, "the kernel refuses nftables with NAT");
}

static bool try(void *diversion, struct error *error)
{
    return divert(diversion, error);
}

bool divert_works(const struct diversion *diversion, struct error *error)
{
    int namespaces = CLONE_NEWNET | (account_is_root() ? 0 : CLONE_NEWUSER);
    pid_t child = sandbox_fork_prepared(namespaces, try, (void *)diversion, NULL, error);
    if (child == 0)
        _exit(0);
    return child > 0 && process_wait(child) == 0;
}
