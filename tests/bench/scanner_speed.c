/* scanner-speed FILE: prints the megabytes that the scanner reads in a second of processor time. */
#include "base/bounds.h"
#include "base/file.h"
#include "filter/filter.h"

#include <sodium.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    AUTO_BUFFER text = {0};
    struct error error = {"usage: scanner-speed FILE"};
    if (argc != 2 || sodium_init() < 0 || !file_read(argv[1], LIMIT_BUFFER_BYTES, &text, &error))
        return report(&error, EXIT_USAGE);
    struct filter *filter = filter_new(NULL, (const unsigned char[32]){0}, &error);
    if (!filter)
        return report(&error, EXIT_USAGE);
    AUTO_FREE struct finding *findings = NULL;
    clock_t start = clock();
    filter_find(filter, buffer_text(&text), text.length, &findings);
    printf("%f\n", (double)text.length / 1e6 / ((double)(clock() - start + 1) / CLOCKS_PER_SEC));
    filter_free(filter);
    return 0;
}
