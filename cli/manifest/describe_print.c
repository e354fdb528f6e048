#include "base/text.h"
#include "cli/manifest/describe.h"
#include "cli/page/page.h"

#include <string.h>

enum { LABEL_WIDTH = 16, LINE_WIDTH = 100 };

static void print_row(const json_t *row, FILE *output)
{
    AUTO_LIST items = {0};
    member_list(row, "items", &items);
    const char *label = member_text(row, "label");
    AUTO_FREE char *shown_label = text_printable(label, strlen(label));
    size_t column = (size_t)fprintf(output, "  %-*s", LABEL_WIDTH, shown_label);
    for (size_t i = 0; i < items.count; i++) {
        AUTO_FREE char *shown = text_printable(items.items[i], strlen(items.items[i]));
        if (i > 0 && column + strlen(shown) + 2 > LINE_WIDTH)
            column = (size_t)fprintf(output, "\n  %*s", LABEL_WIDTH, "") - 1;
        column += (size_t)fprintf(output, " %s%s", shown, i + 1 < items.count ? "," : "");
    }
    fputc('\n', output);
}

void describe_print(const struct manifest *manifest, bool brief, FILE *output)
{
    AUTO(json_t) *sections = describe_manifest(manifest, brief);
    print_line(output, "Manifest %s", manifest->id);
    for (size_t i = 0; i < json_array_size(sections); i++) {
        const json_t *rows = json_object_get(json_array_get(sections, i), "rows");
        fputc('\n', output);
        print_line(output, "%s", member_text(json_array_get(sections, i), "title"));
        for (size_t row = 0; row < json_array_size(rows); row++)
            print_row(json_array_get(rows, row), output);
    }
    fprintf(output, "\nHash: %s\n", manifest->hash);
}
