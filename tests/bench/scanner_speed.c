/*
 * scanner-speed FILE: prints the megabytes read in a second of processor time: by the scanner, by Vectorscan looking
 * for the scanner's keywords and doing nothing with them, and by the scanner with 1,000 known values. They take turns,
 * and each has its best run.
 */
#include "base/file.h"
#include "filter/scanner.h"
#include "filter/table.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
enum { ROUNDS = 3, KNOWN_VALUES = 1000 };

static int ignore(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *context)
{
    (void)id, (void)from, (void)to, (void)flags, (void)context;
    return 0;
}

static double speed_since(clock_t start, size_t bytes)
{
    return (double)bytes / 1e6 / ((double)(clock() - start + 1) / CLOCKS_PER_SEC);
}

/* From 6 to 45 bytes. Every other one begins with a word of the text, as a chosen password would. */
static const struct value_table *make_table(const struct buffer *text)
{
    struct error error;
    struct value_table *table = value_table_map(value_table_new((const unsigned char[32]){0}, &error), true, &error);
    for (size_t i = 0; i < KNOWN_VALUES; i++) {
        char value[64];
        size_t at = text->length / KNOWN_VALUES * i, length = SHORTEST_KNOWN + i % 40;
        for (size_t byte = 0; byte < length; byte++)
            value[byte] = (char)('!' + randombytes_uniform('~' - '!'));
        while (at < text->length && !(text->data[at++] == ' ' && strspn(text->data + at, LOWER) >= SHORTEST_KNOWN)) {
        }
        if (i % 2 && at < text->length)
            memcpy(value, text->data + at, SHORTEST_KNOWN);
        if (!value_table_add(table, value, length))
            abort();
    }
    return table;
}

static double scan_speed(struct filter *filter, const struct value_table *table, const struct buffer *text)
{
    AUTO_FREE struct finding *findings = NULL;
    filter_use_table(filter, table);
    clock_t start = clock();
    filter_find(filter, buffer_text(text), text->length, &findings);
    return speed_since(start, text->length);
}

int main(int argc, char **argv)
{
    AUTO_BUFFER text = {0};
    struct error error = {"usage: scanner-speed FILE"};
    if (argc != 2 || sodium_init() < 0 || !file_read(argv[1], LIMIT_BUFFER_BYTES, &text, &error))
        return report(&error, EXIT_USAGE);
    struct filter *filter = filter_new(NULL, (const unsigned char[32]){0}, &error);
    if (!filter)
        return report(&error, EXIT_USAGE);
    const struct value_table *table = make_table(&text);
    double ours = 0, peer = 0, knowing = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double speed = scan_speed(filter, NULL, &text);
        ours = MAX(ours, speed);
        speed = scan_speed(filter, table, &text);
        knowing = MAX(knowing, speed);
        clock_t start = clock();
        if (hs_scan(filter->database, buffer_text(&text), (unsigned)text.length, 0, filter->tools.scratch, ignore,
                    NULL))
            abort();
        speed = speed_since(start, text.length);
        peer = MAX(peer, speed);
    }
    printf("%f %f %f\n", ours, peer, knowing);
    filter_free(filter);
    return 0;
}
