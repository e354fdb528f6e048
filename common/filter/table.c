#include "filter/table.h"

#include "base/file.h"
#include "base/memory.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { SLOT_COUNT = 1 << SLOT_BITS, LENGTH_MASK = 0xffff };

/*
 * So that little text needs to be hashed, a place must pass three sieves. Each value sets a bit in `hints` for each
 * gram among its first SHORTEST_KNOWN bytes, one for those bytes together, and one for its head. A search looks at
 * every STRIDE-th gram only. The first two sieves have no branch, since common words pass them unpredictably.
 */
enum { GRAM_BYTES = 4, STRIDE = SHORTEST_KNOWN - GRAM_BYTES + 1, HEAD_BYTES = 8, BATCH = 256 };
enum sieve { SIEVE_GRAM, SIEVE_START, SIEVE_HEAD };

static struct value_table *map(int fd, int protection)
{
    void *table = mmap(NULL, sizeof(struct value_table), protection, MAP_SHARED, fd, 0);
    return table == MAP_FAILED ? NULL : table;
}

int value_table_new(const unsigned char *filter_key, struct error *error)
{
    struct value_table *table;
    AUTO_CLOSE int fd = memfd_create("sharness-values", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *table) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) < 0 ||
        !(table = map(fd, PROT_READ | PROT_WRITE)))
        return error_set_errno(error, "cannot make the table of known values"), -1;
    memcpy(table->filter_key, filter_key, sizeof table->filter_key);
    randombytes_buf(table->hash_key, sizeof table->hash_key);
    randombytes_buf(&table->multiplier, sizeof table->multiplier);
    table->multiplier |= 1;
    munmap(table, sizeof *table);
    return fd_take(&fd);
}

bool value_table_seal(int fd, struct error *error)
{
    return fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0 ||
           fail_errno(error, "cannot seal the table of known values");
}

struct value_table *value_table_map(int fd, bool adds, struct error *error)
{
    struct value_table *table = map(fd, PROT_READ | (adds ? PROT_WRITE : 0));
    if (!table)
        error_set_errno(error, "cannot map the table of known values");
    close(fd);
    return table;
}

/* Never 0, which marks a free slot. */
static uint64_t hash_of(const struct value_table *table, const char *text, size_t length)
{
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)text, length, table->hash_key);
    return hash | 1;
}

/* Of the first `size` of HEAD_BYTES. */
static inline uint32_t hint_of(uint64_t multiplier, enum sieve sieve, const char *text, size_t size)
{
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    bytes = (le64toh(bytes) & UINT64_MAX >> (HEAD_BYTES - size) * CHAR_BIT) ^ (uint64_t)sieve << 62;
    return (uint32_t)(bytes * multiplier >> (64 - HINT_BITS));
}

static inline bool has_hint(const struct value_table *table, uint32_t hint)
{
    return atomic_load_explicit(&table->hints[hint / 64], memory_order_relaxed) >> hint % 64 & 1;
}

static size_t slot_of(uint64_t word, size_t step)
{
    return ((word >> (64 - SLOT_BITS)) + step) % SLOT_COUNT;
}

static bool has_word(const struct value_table *table, uint64_t word)
{
    uint64_t held = 1;
    for (size_t step = 0; step < SLOT_COUNT && held; step++)
        if ((held = table->slots[slot_of(word, step)]) == word)
            return true;
    return false;
}

/* The length of the longest value that starts the text, or 0. Sets *may_go_on if a longer text could be one. */
static size_t match(const struct value_table *table, const char *text, size_t length, bool *may_go_on)
{
    if (length < SHORTEST_KNOWN)
        return 0;
    uint64_t start = hash_of(table, text, SHORTEST_KNOWN), held;
    size_t longest = 0;
    for (size_t step = 0; step < SLOT_COUNT && (held = table->slots[slot_of(start, step)]); step++) {
        size_t size = held & LENGTH_MASK;
        if ((held ^ start) > LENGTH_MASK || size > LONGEST_FORM || size <= longest)
            continue;
        if (size > length)
            *may_go_on = true;
        else if (has_word(table, hash_of(table, text, size)))
            longest = size;
    }
    return longest;
}

/* Of the places in `steps` strides of text, gives those that pass the sieves. It reads HEAD_BYTES further. */
static size_t sift(const struct value_table *table, const char *text, size_t steps, uint16_t places[BATCH * STRIDE])
{
    const uint64_t multiplier = table->multiplier;
    uint16_t strides[BATCH];
    size_t stride_count = 0, count = 0, kept = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < steps * STRIDE; at += STRIDE) {
        strides[stride_count] = (uint16_t)at;
        stride_count += has_hint(table, hint_of(multiplier, SIEVE_GRAM, text + at + STRIDE - 1, GRAM_BYTES));
    }
    for (size_t i = 0; i < stride_count; i++)
#pragma GCC unroll 3
        for (size_t step = 0; step < STRIDE; step++) {
            size_t at = strides[i] + step;
            places[count] = (uint16_t)at;
            count += has_hint(table, hint_of(multiplier, SIEVE_START, text + at, SHORTEST_KNOWN));
        }
    for (size_t i = 0; i < count; i++) {
        bool has_head = false;
#pragma GCC unroll 3
        for (size_t size = SHORTEST_KNOWN; size <= HEAD_BYTES; size++)
            has_head |= has_hint(table, hint_of(multiplier, SIEVE_HEAD, text + places[i], size));
        places[kept] = places[i];
        kept += has_head;
    }
    return kept;
}

void value_table_search(const struct value_table *table, const char *text, size_t length, value_visitor *visit,
                        void *context)
{
    for (size_t at = 0, steps; at + SHORTEST_KNOWN <= length; at += steps * STRIDE) {
        char padded[2 * (HEAD_BYTES + STRIDE)] = "";
        size_t left = length - at;
        bool is_last = left < HEAD_BYTES + STRIDE;
        steps = is_last ? left / STRIDE : MIN(BATCH, (left - HEAD_BYTES) / STRIDE);
        uint16_t places[BATCH * STRIDE];
        size_t count = sift(table, is_last ? memcpy(padded, text + at, left) : text + at, steps, places);
        for (size_t i = 0; i < count; i++) {
            size_t start = at + places[i], size = match(table, text + start, length - start, &(bool){0});
            if (size)
                visit(context, start, start + size);
        }
    }
}

size_t value_table_unfinished(const struct value_table *table, const char *text, size_t length)
{
    bool may_go_on = false;
    for (size_t at = length - MIN(length, LONGEST_FORM); at + SHORTEST_KNOWN <= length; at++) {
        char head[HEAD_BYTES] = "";
        memcpy(head, text + at, SHORTEST_KNOWN);
        if (has_hint(table, hint_of(table->multiplier, SIEVE_START, head, SHORTEST_KNOWN)))
            match(table, text + at, length - at, &may_go_on);
        if (may_go_on)
            return at;
    }
    return length;
}

static void add_word(struct value_table *table, uint64_t word)
{
    for (size_t step = 0; step < SLOT_COUNT; step++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&table->slots[slot_of(word, step)], &held, word) || held == word)
            return;
    }
}

static void add_hint(struct value_table *table, enum sieve sieve, const char *text, size_t size)
{
    char head[HEAD_BYTES] = "";
    uint32_t hint = hint_of(table->multiplier, sieve, memcpy(head, text, size), size);
    table->hints[hint / 64] |= (uint64_t)1 << hint % 64;
}

static void add_form(struct value_table *table, const char *form, size_t length)
{
    add_word(table, hash_of(table, form, length));
    add_word(table, (hash_of(table, form, SHORTEST_KNOWN) & ~(uint64_t)LENGTH_MASK) | length);
    add_hint(table, SIEVE_HEAD, form, MIN(length, HEAD_BYTES));
    add_hint(table, SIEVE_START, form, SHORTEST_KNOWN);
    for (size_t at = 0; at < STRIDE; at++)
        add_hint(table, SIEVE_GRAM, form + at, GRAM_BYTES);
}

/* After 0, 1 or 2 other bytes: the digits that the value alone decides, and all of them if it ends the text. */
static void add_base64(struct value_table *table, const char *value, size_t length, int variant)
{
    unsigned char bytes[LIMIT_KNOWN_BYTES + 2] = {0};
    char digits[LONGEST_FORM];
    memcpy(bytes + 2, value, length);
    for (size_t before = 0; before < 3; before++) {
        sodium_bin2base64(digits, sizeof digits, bytes + 2 - before, before + length, variant);
        size_t first = (before * 8 + 5) / 6;
        add_form(table, digits + first, (before + length) * 8 / 6 - first);
        add_form(table, digits + first, strlen(digits) - first);
    }
    sodium_memzero(bytes, sizeof bytes);
    sodium_memzero(digits, sizeof digits);
}

bool value_table_add(struct value_table *table, const char *value, size_t length)
{
    if (length < SHORTEST_KNOWN || length > LIMIT_KNOWN_BYTES || has_word(table, hash_of(table, value, length)))
        return true;
    if (table->count >= LIMIT_KNOWN_VALUES)
        return false;
    add_form(table, value, length);
    add_base64(table, value, length, sodium_base64_VARIANT_ORIGINAL);
    add_base64(table, value, length, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    table->count++;
    return true;
}
