#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/reader.h"
#include "survey/git.h"

#include <ctype.h>
#include <string.h>

enum { MOST_INCLUDE_DEPTH = 10 };

struct cursor {
    const char *at, *end;
};

/* The end of the text reads as a newline, and CRLF as one. */
static char next(struct cursor *cursor)
{
    if (cursor->end - cursor->at >= 2 && cursor->at[0] == '\r' && cursor->at[1] == '\n')
        cursor->at++;
    return cursor->at < cursor->end ? *cursor->at++ : '\n';
}

static void add(struct buffer *text, int character)
{
    buffer_append(text, &(char){(char)character}, 1);
}

static void skip_line(struct cursor *cursor)
{
    while (next(cursor) != '\n')
        continue;
}

/* The subsection follows the section's name and a NUL. */
static void read_section(struct cursor *cursor, struct buffer *section)
{
    bool quoted = false, has_subsection = false;
    buffer_consume(section, section->length);
    for (char c; (c = next(cursor)) != '\n' && (quoted || c != ']');) {
        if (!has_subsection && (c == '"' || c == '.')) {
            add(section, '\0');
            has_subsection = true;
            quoted = c == '"';
        } else if (c == '"') {
            quoted = !quoted;
        } else if (quoted && (c != '\\' || (c = next(cursor)) != '\n')) {
            add(section, c);
        } else if (!isspace((unsigned char)c)) {
            add(section, tolower((unsigned char)c));
        }
    }
}

static char unescape(char c)
{
    return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == 'b' ? '\b' : c);
}

static void read_value(struct cursor *cursor, struct buffer *value)
{
    bool quoted = false;
    size_t spaces = 0;
    for (char c; (c = next(cursor)) != '\n';) {
        if (!quoted && (c == '#' || c == ';'))
            return skip_line(cursor);
        if (!quoted && isspace((unsigned char)c)) {
            spaces += value->length > 0;
            continue;
        }
        for (; spaces; spaces--)
            add(value, ' ');
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            add(value, c);
        else if ((c = next(cursor)) != '\n')
            add(value, unescape(c));
    }
}

static void read_setting(struct cursor *cursor, char first, const struct buffer *section, git_setting_visitor *visit,
                         void *context)
{
    AUTO_BUFFER key = {0};
    AUTO_BUFFER value = {0};
    char c = first;
    for (; isalnum((unsigned char)c) || c == '-'; c = next(cursor))
        add(&key, tolower((unsigned char)c));
    while (c == ' ' || c == '\t')
        c = next(cursor);
    if (c == '=')
        read_value(cursor, &value);
    else if (c != '\n')
        skip_line(cursor);
    const char *name = buffer_text(section);
    visit(context, &(struct git_setting){name, strlen(name) < section->length ? name + strlen(name) + 1 : NULL,
                                         buffer_text(&key), c == '=' ? buffer_text(&value) : NULL});
}

void git_config_visit(const char *text, size_t length, git_setting_visitor *visit, void *context)
{
    struct cursor cursor = {text, text + length};
    AUTO_BUFFER section = {0};
    /* Each setting repeats its section, so the total is bounded too. */
    for (size_t total = 0; cursor.at < cursor.end && total < 16 * LIMIT_GIT_CONFIG_BYTES;) {
        char c = next(&cursor);
        if (c == '[') {
            read_section(&cursor, &section);
        } else if (c == '#' || c == ';') {
            skip_line(&cursor);
        } else if (isalpha((unsigned char)c)) {
            read_setting(&cursor, c, &section, visit, context);
            total += section.length;
        }
    }
}

static void add_setting(void *settings, const struct git_setting *setting)
{
    if (setting->value && *setting->value)
        list_printf(settings, "%s.%s%s%s\n%s", setting->section, setting->subsection ? setting->subsection : "",
                    setting->subsection ? "." : "", setting->key, setting->value);
}

void git_config_parse(const char *text, size_t length, struct list *settings)
{
    git_config_visit(text, length, add_setting, settings);
}

static void append_quoted(struct buffer *file, const char *before, const char *text)
{
    if (!text)
        return;
    buffer_printf(file, "%s\"", before);
    for (; *text; text++)
        buffer_printf(file, "%s%c", strchr("\"\\\n", *text) ? "\\" : "", *text == '\n' ? 'n' : *text);
    buffer_append_text(file, "\"");
}

void git_config_append(struct buffer *file, const struct git_setting *setting)
{
    bool ends_line = !file->length || file->data[file->length - 1] == '\n';
    buffer_printf(file, "%s[%s", ends_line ? "" : "\n", setting->section);
    append_quoted(file, " ", setting->subsection);
    buffer_printf(file, "]\n\t%s", setting->key);
    append_quoted(file, " = ", setting->value);
    buffer_append_text(file, "\n");
}

static const char *value_of(const char *setting, const char *name)
{
    return text_starts(setting, name) && setting[strlen(name)] == '\n' ? setting + strlen(name) + 1 : NULL;
}

const char *git_config_get(const struct list *settings, const char *name)
{
    for (size_t i = settings->count; i > 0; i--)
        if (value_of(settings->items[i - 1], name))
            return value_of(settings->items[i - 1], name);
    return NULL;
}

const char *git_config_include(const char *setting)
{
    AUTO_FREE char *name = text_slice(setting, strcspn(setting, "\n"));
    bool includes = text_equal(name, "include.path") || (text_starts(name, "includeif.") && text_ends(name, ".path"));
    return includes ? value_of(setting, name) : NULL;
}

static char *expand(const char *path, const char *base)
{
    AUTO_FREE char *home = path_of_home();
    return text_starts(path, "~/") ? path_join(home, path + 2)
           : path[0] == '/'        ? text_copy(path)
                                   : path_join(base, path);
}

static bool include_applies(const char *setting, const char *git_folder)
{
    const char *prefix = "includeif.gitdir:";
    if (!git_folder || !text_starts(setting, prefix))
        return text_starts(setting, "include.");
    AUTO_FREE char *written = text_slice(setting + strlen(prefix), strcspn(setting, "\n") - strlen(prefix) - 5);
    AUTO_FREE char *pattern = expand(written, "**");
    return glob_path(pattern, git_folder);
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void load(const char *path, const char *git_folder, int depth, struct list *settings)
{
    AUTO_BUFFER text = {0};
    AUTO_LIST own = {0};
    struct error ignored;
    if (depth > MOST_INCLUDE_DEPTH || !file_read(path, LIMIT_GIT_CONFIG_BYTES, &text, &ignored))
        return;
    git_config_parse(buffer_text(&text), text.length, &own);
    /* So that a file which lies in a workspace, by a dotfile manager's link, is protected there as an included one is.
     */
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        list_printf(settings, "include.path\n%s", real);
    AUTO_FREE char *folder = path_parent(path);
    for (size_t i = 0; i < own.count; i++) {
        const char *included = git_config_include(own.items[i]);
        AUTO_FREE char *other = included && include_applies(own.items[i], git_folder) ? expand(included, folder) : NULL;
        list_add(settings, own.items[i]);
        if (other)
            load(other, git_folder, depth + 1, settings);
    }
}

void git_config_of_person(const char *git_folder, struct list *settings)
{
    reader_require();
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    if (chosen && chosen[0] == '/')
        return load(chosen, git_folder, 0, settings);
    AUTO_FREE char *ours = path_of_config();
    AUTO_FREE char *configs = path_parent(ours);
    AUTO_FREE char *first = path_join(configs, "git/config");
    AUTO_FREE char *second = expand("~/.gitconfig", "");
    load(first, git_folder, 0, settings);
    load(second, git_folder, 0, settings);
}

char *git_config_for_guests(const struct list *person, bool ids_differ, bool sees_subfolder)
{
    /* Only these: the rest of a person's config holds credential helpers, tokens in URLs and programs to run. */
    static const char *const passed[][2] = {
        {"user", "name"}, {"user", "email"}, {"init", "defaultbranch"}, {"core", "autocrlf"}, {"pull", "rebase"}};
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, "[include]\npath = /etc/gitconfig\n[push]\ndefault = current\n");
    /* The rest of the working tree is not there, and must not count as deleted. Its top belongs to nobody. */
    if (sees_subfolder)
        buffer_append_text(&text, "[core]\nsparseCheckout = true\n[safe]\ndirectory = *\n");
    /* The index records each file's owner. Git would read every file again because a guest sees another. */
    if (ids_differ)
        buffer_append_text(&text, "[core]\ncheckStat = minimal\n");
    /* Without its filter, git would commit the large files themselves. */
    AUTO_LIST machine = {0};
    load("/etc/gitconfig", NULL, 0, &machine);
    if (git_config_get(person, "filter.lfs.clean") || git_config_get(&machine, "filter.lfs.clean"))
        buffer_append_text(&text, "[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n"
                                  "process = git-lfs filter-process\nrequired = true\n");
    /* See workspace/sync/flow_hidden.c. */
    buffer_append_text(&text, "[filter \"" GIT_HIDDEN_FILTER "\"]\nrequired = true\n");
    for (size_t i = 0; i < COUNT(passed); i++) {
        AUTO_FREE char *name = text_format("%s.%s", passed[i][0], passed[i][1]);
        const char *value = git_config_get(person, name);
        if (value && !text_has_control(value, strlen(value)))
            git_config_append(&text, &(struct git_setting){passed[i][0], NULL, passed[i][1], value});
    }
    return buffer_take(&text);
}
