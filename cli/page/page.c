#include "cli/page/page.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

EMBEDDED(page_css);
EMBEDDED(page_js);

enum { SOURCE_HASH_SIZE = sodium_base64_ENCODED_LEN(crypto_hash_sha256_BYTES, sodium_base64_VARIANT_ORIGINAL) };

static const char *source_hash(const char *source, char text[SOURCE_HASH_SIZE])
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)source, strlen(source));
    return sodium_bin2base64(text, SOURCE_HASH_SIZE, digest, sizeof digest, sodium_base64_VARIANT_ORIGINAL);
}

/* Without a '<', nothing in the data can end its element or open a comment. */
static void append_data(const json_t *data, struct buffer *html)
{
    AUTO_FREE char *json = must(json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII));
    for (const char *at = json; *at;) {
        size_t plain = strcspn(at, "<");
        buffer_append(html, at, plain);
        buffer_append_text(html, at[plain] ? "\\u003c" : "");
        at += plain + (at[plain] != '\0');
    }
}

/* The content security policy is a second wall: only this script and this style run, and nothing is fetched. */
static void assemble(const struct page *page, const json_t *data, struct buffer *html)
{
    AUTO_FREE char *script =
        text_format("%s%s%s", embedded_page_js, page->scripts[0], page->scripts[1] ? page->scripts[1] : "");
    char script_hash[SOURCE_HASH_SIZE], style_hash[SOURCE_HASH_SIZE];
    buffer_printf(html,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
                  "form-action 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
                  "<title>%s</title>\n<style>%s</style>\n<noscript>This page needs JavaScript.</noscript>\n%s"
                  "<script type=\"application/json\" id=\"data\">",
                  source_hash(script, script_hash), source_hash(embedded_page_css, style_hash), page->title,
                  embedded_page_css, page->body);
    append_data(data, html);
    buffer_printf(html, "</script>\n<script>%s</script>\n</html>\n", script);
}

static bool save(const struct buffer *html, const char *out, const char *input, struct error *error)
{
    struct stat target, source;
    bool exists = stat(out, &target) == 0;
    if (exists && stat(input, &source) == 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino)
        return fail(error, "--out names %s itself", input);
    if (lstat(out, &target) == 0 && !S_ISREG(target.st_mode))
        return fail(error, "%s is not a regular file: leave --out away to write to standard output", out);
    return file_replace(out, html->data, html->length, 0600, error);
}

int page_write(const struct page *page, const json_t *data, const char *out, const char *input)
{
    AUTO_BUFFER html = {0};
    assemble(page, data, &html);
    if (html.overflowed)
        return say("the page would be too large"), EXIT_CHECK_FAILED;
    struct error error;
    if (out)
        return save(&html, out, input, &error) ? 0 : report(&error, EXIT_USAGE);
    fputs(html.data, stdout);
    return 0;
}

void print_line(FILE *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *shown = text_printable(line, strlen(line));
    fprintf(output, "%s\n", shown);
}

void json_print_ascii(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}
