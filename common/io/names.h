/*
 * The name server of one sandbox. It asks nobody: each name gets a loopback address of its own, for good, so that an
 * address in a client's cache never comes to mean another name.
 *
 * It answers A queries over UDP, whether or not a row allows the name; other types have no records. An nftables rule in
 * the sandbox's network namespace sends every TCP port of those addresses to the bridge, which opens a tunnel to net.
 */
#pragma once

#include "base/list.h"

#include <stdint.h>

/* 127.213.64.0/18, in host byte order. Its first address is the name server's, and the names have the rest. */
#define NAMES_RANGE 0x7fd54000U
#define NAMES_MASK 0xffffc000U
#define NAMES_GATE (NAMES_RANGE + 1)
#define NAMES_GATE_TEXT "127.213.64.1"
#define LIMIT_NAMES 16000

enum { NAMES_PACKET_BYTES = 512 };

/* A zeroed one is empty. Free it with list_free. */
struct names {
    struct list known;
    bool has_overflowed; /* a name found no room */
};

/* Writes the reply to a DNS query, and returns its length; or 0 for what deserves none. */
size_t names_answer(struct names *names, const uint8_t *query, size_t length, uint8_t reply[NAMES_PACKET_BYTES]);
/* The name that has an address, or NULL. It holds only lower-case letters, digits, '-', '_' and '.'. */
const char *names_find(const struct names *names, uint32_t address);
