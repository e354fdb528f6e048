#include "filter/table.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { SLOT_COUNT = 1 << SLOT_BITS, LENGTH_MASK = 0xffff };

/*
 * So that little text needs to be hashed, a search looks for each value's anchor: SHORTEST_KNOWN bytes that begin
 * ANCHOR_LEAD into it, or as far as it has room. A password may start with a common word, but seldom goes on as the
 * text does. `grams` says of every STRIDE-th gram how far before it an anchor may begin. `hints` has a bit for each
 * anchor and for each value's start.
 */
enum { GRAM_BYTES = 4, STRIDE = SHORTEST_KNOWN - GRAM_BYTES + 1, ANCHOR_LEAD = 3, BATCH = 64 / STRIDE * STRIDE };
enum hint { HINT_START, HINT_ANCHOR };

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
    randombytes_buf(table->multipliers, sizeof table->multipliers);
    table->multipliers[HINT_START] |= 1;
    table->multipliers[HINT_ANCHOR] |= 1;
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

static inline size_t gram_of(uint64_t multiplier, const char *text)
{
    uint32_t gram;
    memcpy(&gram, text, sizeof gram);
    return (size_t)(gram * multiplier >> (64 - GRAM_BITS));
}

static inline size_t hint_of(uint64_t multiplier, const char *text)
{
    uint32_t head;
    uint16_t tail;
    _Static_assert(sizeof head + sizeof tail == SHORTEST_KNOWN, "a hint covers the shortest value");
    memcpy(&head, text, sizeof head);
    memcpy(&tail, text + sizeof head, sizeof tail);
    return (size_t)((head | (uint64_t)tail << 32) * multiplier >> (64 - HINT_BITS));
}

static inline bool has_hint(const struct value_table *table, enum hint hint, const char *text)
{
    size_t bit = hint_of(table->multipliers[hint], text);
    return atomic_load_explicit(&table->hints[bit / 64], memory_order_relaxed) >> bit % 64 & 1;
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
    if (length < SHORTEST_KNOWN || !has_hint(table, HINT_START, text))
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

/* A bit for each of BATCH places where an anchor may begin. Its loop has no branch. */
static inline uint64_t sift(const struct value_table *table, const char *text, size_t length, size_t from)
{
    char padded[BATCH + GRAM_BYTES];
    from = MIN(from, length);
    text = length - from < sizeof padded ? memcpy(memset(padded, 0, sizeof padded), text + from, length - from)
                                         : text + from;
    const uint64_t multiplier = table->multipliers[HINT_ANCHOR];
    uint64_t places = 0;
#pragma GCC unroll 21
    for (size_t at = BATCH; at > 0; at -= STRIDE)
        places = (places << STRIDE) +
                 atomic_load_explicit(&table->grams[gram_of(multiplier, text + at - 1)], memory_order_relaxed);
    return places;
}

void value_table_search(const struct value_table *table, const char *text, size_t length, size_t from, size_t to,
                        value_visitor *visit, void *context)
{
    /* A batch is sifted ahead of its turn, so that a wrongly predicted branch finds that work done. */
    uint64_t next = sift(table, text, length, from);
    for (size_t at = from; at < to && at + SHORTEST_KNOWN <= length; at += BATCH) {
        __builtin_prefetch(text + MIN(at + 1024, length));
        uint64_t places = next;
        next = at + BATCH < length ? sift(table, text, length, at + BATCH) : 0;
        for (; places; places &= places - 1) {
            size_t anchor = at + (size_t)__builtin_ctzll(places), size;
            if (anchor + SHORTEST_KNOWN > length || !has_hint(table, HINT_ANCHOR, text + anchor))
                continue;
            for (size_t start = anchor - MIN(anchor, ANCHOR_LEAD); start <= anchor; start++)
                if ((size = match(table, text + start, length - start, &(bool){0})))
                    visit(context, start, start + size);
        }
    }
}

size_t value_table_unfinished(const struct value_table *table, const char *text, size_t length)
{
    bool may_go_on = false;
    for (size_t at = length - MIN(length, LONGEST_FORM); at < length; at++) {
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

static void add_hint(struct value_table *table, enum hint hint, const char *text)
{
    size_t bit = hint_of(table->multipliers[hint], text);
    table->hints[bit / 64] |= (uint64_t)1 << bit % 64;
}

static void add_form(struct value_table *table, const char *form, size_t length)
{
    add_word(table, hash_of(table, form, length));
    add_word(table, (hash_of(table, form, SHORTEST_KNOWN) & ~(uint64_t)LENGTH_MASK) | length);
    const char *anchor = form + MIN(length - SHORTEST_KNOWN, ANCHOR_LEAD);
    add_hint(table, HINT_START, form);
    add_hint(table, HINT_ANCHOR, anchor);
    for (size_t at = 0; at < STRIDE; at++)
        table->grams[gram_of(table->multipliers[HINT_ANCHOR], anchor + at)] |= 1 << (STRIDE - 1 - at);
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

void value_table_note_stray(struct value_table *table, const char *placeholder)
{
    if (!value_table_has_stray(table, placeholder) && table->stray_count++ < LIMIT_KNOWN_VALUES)
        add_word(table, hash_of(table, placeholder, strlen(placeholder)));
}

/* Past the limit, any may be one. */
bool value_table_has_stray(const struct value_table *table, const char *placeholder)
{
    return table->stray_count > LIMIT_KNOWN_VALUES || has_word(table, hash_of(table, placeholder, strlen(placeholder)));
}
