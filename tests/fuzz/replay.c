/* Runs a fuzzer's entry point on each file of its corpus, so that CI needs no libFuzzer. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"

#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

int main(int argc, char **argv)
{
    DIR *corpus = argc == 2 ? opendir(argv[1]) : NULL;
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    size_t count = 0;
    for (const struct dirent *entry; corpus && (entry = readdir(corpus));) {
        AUTO_FREE char *path = path_join(argv[1], entry->d_name);
        AUTO_BUFFER input = {0};
        struct error error;
        if (path_is_dots(entry->d_name))
            continue;
        if (!file_read(path, MIB, &input, &error))
            return report(&error, EXIT_FAILURE);
        /* Exactly as long as the input, so that ASan sees a read past its end. */
        AUTO_FREE uint8_t *exact = memcpy(allocate(input.length), buffer_text(&input), input.length);
        LLVMFuzzerTestOneInput(exact, input.length);
        count++;
    }
    if (corpus)
        closedir(corpus);
    printf("%zu inputs\n", count);
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
