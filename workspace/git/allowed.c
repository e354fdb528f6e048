#include "workspace/git/allowed.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

#define HEX "0123456789abcdef"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

/* Each judges one line, without its end. */
typedef bool line_check(const char *line);

static bool is_listed(const char *words, const char *word, size_t length)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && strncmp(words, word, length) == 0)
            return true;
    }
    return false;
}

static bool is_one_of(const char *words, const char *word)
{
    return is_listed(words, word, strlen(word));
}

static size_t object_name_length(const char *text)
{
    size_t length = strspn(text, HEX);
    return length == 40 || length == 64 ? length : 0;
}

bool git_is_object_name(const char *text)
{
    return object_name_length(text) && !text[object_name_length(text)];
}

/* As git-check-ref-format(1) has it. */
static bool is_ref_name(const char *name)
{
    return *name && !text_has_control(name, strlen(name)) && !strpbrk(name, " ~^:?*[\\") && !strchr("./-", *name) &&
           !strstr(name, "/.") && !strstr(name, "..") && !strstr(name, "//") && !strstr(name, "@{") &&
           !strstr(name, ".lock/") && !text_ends(name, ".lock") && !strchr("./", name[strlen(name) - 1]);
}

static bool is_full_ref_name(const char *name)
{
    return text_starts(name, "refs/") && is_ref_name(name);
}

/* A replacement would change what the person's own commits show. */
static bool is_ordinary_ref(const char *name)
{
    return is_full_ref_name(name) && !text_starts(name, "refs/replace/");
}

static bool is_ref_value(const char *line)
{
    return git_is_object_name(line) || (text_starts(line, "ref: ") && is_ordinary_ref(line + strlen("ref: ")));
}

static bool is_log_line(const char *line)
{
    size_t length = object_name_length(line);
    return length && line[length] == ' ' && object_name_length(line + length + 1) == length &&
           line[2 * length + 1] == ' ';
}

static bool is_packed_line(const char *line)
{
    size_t length = object_name_length(line);
    return text_starts(line, "# pack-refs with:") || (line[0] == '^' && git_is_object_name(line + 1)) ||
           (length && line[length] == ' ' && is_ordinary_ref(line + length + 1));
}

static bool is_text(const char *line)
{
    (void)line;
    return true;
}

static bool is_name(const char *line)
{
    return !*line || is_ref_name(line) || text_equal(line, "detached HEAD");
}

static bool is_step(const char *line)
{
    line += strspn(line, " \t");
    return !*line || *line == '#' ||
           is_listed("pick p reword r edit e squash s fixup f drop d break b label l reset t merge m update-ref u "
                     "revert noop",
                     line, strcspn(line, " \t"));
}

/* Any other is a program's name. */
static bool is_strategy(const char *line)
{
    return is_one_of("ort recursive resolve octopus ours subtree", line);
}

static bool is_sequencer_option(const char *line)
{
    const char *key = line + strspn(line, "\t");
    size_t length = strcspn(key, " ");
    if (is_listed("strategy", key, length))
        return text_starts(key + length, " = ") && is_strategy(key + length + strlen(" = "));
    return text_equal(line, "[options]") ||
           (is_listed("no-commit edit allow-empty allow-empty-message keep-redundant-commits drop-redundant-commits "
                      "signoff record-origin allow-ff mainline strategy-option allow-rerere-auto default-msg-cleanup",
                      key, length) &&
            !key[strspn(key, WORD " =")]);
}

/* Others name folders and files to write. */
static bool is_apply_option(const char *line)
{
    for (size_t length; *(line += strspn(line, " ")); line += length)
        if (!is_listed("'-q' '--ignore-whitespace' '--ignore-space-change' '--whitespace=nowarn' '--whitespace=fix' "
                       "'--whitespace=warn' '-p0' '-p1' '-p2'",
                       line, length = strcspn(line, " ")))
            return false;
    return true;
}

static bool is_way_up(const char *line)
{
    return text_equal(line, "../..");
}

static const struct row {
    const char *folder, *names;
    enum git_kind kind;
    line_check *check;
} rows[] = {
    {"", "HEAD", GIT_REF, is_ref_value},
    {"", "index", GIT_INDEX},
    {"", "config config.worktree", GIT_CONFIG},
    {"", "packed-refs", GIT_APART, is_packed_line},
    {"", "description gc.log gc.pid MERGE_RR BISECT_RUN BISECT_ANCESTORS_OK", GIT_SCRATCH},
    {"",
     "ORIG_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD AUTO_MERGE MERGE_AUTOSTASH shallow BISECT_HEAD "
     "BISECT_EXPECTED_REV",
     GIT_STATE, git_is_object_name},
    {"", "FETCH_HEAD MERGE_MSG MERGE_MODE SQUASH_MSG COMMIT_EDITMSG BISECT_LOG BISECT_NAMES BISECT_FIRST_PARENT",
     GIT_STATE, is_text},
    {"", "BISECT_START BISECT_TERMS", GIT_STATE, is_name},
    {"info/", "sparse-checkout", GIT_STATE, is_text},
    {"info/", "refs", GIT_SCRATCH},
    {"rebase-merge/", "git-rebase-todo git-rebase-todo.backup", GIT_STATE, is_step},
    {"rebase-merge/", "strategy", GIT_STATE, is_strategy},
    {"rebase-merge/", "head-name onto orig-head autostash amend stopped-sha squash-onto update-refs refs-to-delete",
     GIT_STATE, is_name},
    {"rebase-merge/",
     "done msgnum end interactive message message-squash message-fixup current-fixups author-script patch quiet "
     "verbose signoff rewritten-list rewritten-pending strategy_opts allow_rerere_autoupdate drop_redundant_commits "
     "keep_redundant_commits cdate_is_adate ignore_date no-reschedule-failed-exec reschedule-failed-exec dropped",
     GIT_STATE, is_text},
    {"rebase-apply/", "apply-opt", GIT_STATE, is_apply_option},
    {"rebase-apply/", "head-name onto orig-head autostash original-commit abort-safety", GIT_STATE, is_name},
    {"rebase-apply/",
     "next last applying rebasing author-script final-commit info msg patch keep messageid quiet quoted-cr scissors "
     "sign threeway utf8 rewritten rerere-autoupdate patch-merge-index dirtyindex",
     GIT_STATE, is_text},
    {"sequencer/", "todo", GIT_STATE, is_step},
    {"sequencer/", "head abort-safety", GIT_STATE, is_name},
    {"sequencer/", "opts", GIT_STATE, is_sequencer_option},
};

/* Where `gitdir` may lead depends on the workspace, so its caller checks that too. */
static const struct row worktree_rows[] = {{"", "commondir", GIT_STATE, is_way_up},
                                           {"", "gitdir locked", GIT_STATE, is_text}};

size_t git_worktree_length(const char *name)
{
    const char *slash = text_starts(name, "worktrees/") ? strchr(name + strlen("worktrees/"), '/') : NULL;
    return slash ? (size_t)(slash + 1 - name) : 0;
}

size_t git_operation_length(const char *name)
{
    size_t start = git_worktree_length(name), length = strcspn(name + start, "/");
    return name[start + length] && is_listed("rebase-merge rebase-apply sequencer", name + start, length)
               ? start + length + 1
               : 0;
}

static const struct row *find_in(const struct row *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts(name, table[i].folder) && is_one_of(table[i].names, name + strlen(table[i].folder)))
            return &table[i];
    return NULL;
}

static struct row row_of(const char *name)
{
    size_t start = git_worktree_length(name);
    const struct row *row = start ? find_in(worktree_rows, COUNT(worktree_rows), name + start) : NULL;
    name += start;
    if (text_ends(name, ".lock") || text_starts(path_name(name), ".sharness-") ||
        is_listed("objects lfs modules", name, strcspn(name, "/")))
        return (struct row){.kind = GIT_APART};
    if (row || (row = find_in(rows, COUNT(rows), name)))
        return *row;
    if (is_full_ref_name(name))
        return (struct row){.kind = GIT_REF, .check = is_ordinary_ref(name) ? is_ref_value : NULL};
    if (text_equal(name, "logs/HEAD") || (text_starts(name, "logs/") && is_ordinary_ref(name + strlen("logs/"))))
        return (struct row){.kind = GIT_LOG, .check = is_log_line};
    const char *patch = text_starts(name, "rebase-apply/") ? name + strlen("rebase-apply/") : "";
    if (*patch && !patch[strspn(patch, "0123456789")])
        return (struct row){.kind = GIT_STATE, .check = is_text};
    bool is_scratch = text_starts(name, "sharedindex.") || text_starts(name, "rr-cache/") ||
                      (!strchr(name, '/') && text_ends(name, "MSG")) || glob_path("hooks/*.sample", name);
    return (struct row){.kind = is_scratch ? GIT_SCRATCH : GIT_LOCAL};
}

enum git_kind git_kind_of(const char *name)
{
    return row_of(name).kind;
}

static bool all_lines(line_check *check, const char *content, size_t length)
{
    if (check == is_text)
        return true;
    if (memchr(content, '\0', length))
        return false;
    for (const char *at = content, *end = content + length, *stop; at < end; at = stop + 1) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        AUTO_FREE char *line = text_slice(at, (size_t)(stop - at));
        if (!check(line))
            return false;
    }
    return true;
}

bool git_content_is_inert(const char *name, const char *content, size_t length)
{
    struct row row = row_of(name);
    bool is_one_line = length && !memchr(content, '\n', length - 1);
    if ((row.kind == GIT_REF || row.check == is_way_up || row.check == is_strategy) && !is_one_line)
        return false;
    return row.check && all_lines(row.check, content, length);
}

/* Git's temporary files, and its summaries of the objects. */
static bool is_beside_objects(const char *name)
{
    const char *last = path_name(name);
    if (text_starts(name, "lfs/"))
        return !last[strspn(last, HEX "-")];
    if (text_starts(name, "objects/info/"))
        return is_one_of("packs commit-graph commit-graph-chain", last) || text_ends(last, ".graph");
    return text_starts(name, "objects/") && (text_starts(last, "tmp_") || text_starts(last, ".tmp-") ||
                                             text_starts(last, "multi-pack-index") || !last[strspn(last, HEX)]);
}

enum git_need git_file_need(const char *name, mode_t mode)
{
    struct row row = row_of(name);
    const char *inner = name + git_worktree_length(name);
    if (!S_ISREG(mode))
        return GIT_NEEDS_TO_GO;
    if (text_starts(name, "hooks/") && text_ends(name, ".sample"))
        return GIT_NEEDS_NOTHING;
    if (row.kind == GIT_CONFIG)
        return GIT_NEEDS_CONFIG;
    /* Whichever folder git were made to take for a submodule's, it would find no hook there. */
    if (mode & (S_IXUSR | S_IXGRP | S_IXOTH))
        return GIT_NEEDS_TO_GO;
    if (row.kind == GIT_INDEX || row.check)
        return row.check ? GIT_NEEDS_CONTENT : GIT_NEEDS_INDEX;
    bool is_scratch = row.kind == GIT_SCRATCH && (!text_starts(inner, "rr-cache/") || strstr(path_name(name), "image"));
    bool is_plain_file = is_scratch || text_ends(name, ".lock") || text_equal(name, "info/exclude") ||
                         git_is_object_file(name) || is_beside_objects(name);
    return is_plain_file ? GIT_NEEDS_NOTHING : GIT_NEEDS_TO_GO;
}

const char *git_name_within(const char *name, bool (*has_head)(const void *context, const char *folder),
                            const void *context)
{
    const char *inner = name;
    for (const char *slash; text_starts(slash = inner + git_worktree_length(inner), "modules/"); inner = slash + 1) {
        slash += strlen("modules");
        for (bool is_found = false; !is_found;) {
            if (!(slash = strchr(slash + 1, '/')))
                return inner;
            AUTO_FREE char *folder = text_slice(name, (size_t)(slash - name));
            is_found = has_head(context, folder);
        }
    }
    return inner;
}

bool git_is_object_file(const char *name)
{
    const char *last = path_name(name), *rest = last + (text_starts(last, "pack-") ? strlen("pack-") : 0);
    if (glob_path("objects/pack/pack-*", name) && last == name + strlen("objects/pack/"))
        return object_name_length(rest) &&
               is_one_of(".pack .idx .rev .bitmap .mtimes .promisor .keep", rest + object_name_length(rest));
    const char *digits = text_starts(name, "objects/")       ? name + strlen("objects/")
                         : text_starts(name, "lfs/objects/") ? name + strlen("lfs/objects/")
                                                             : "-";
    return !digits[strspn(digits, HEX "/")] && last > digits;
}

static bool is_word(const char *value)
{
    return *value != '-' && !value[strspn(value, WORD)];
}

static bool is_boolean(const char *value)
{
    return is_one_of("true false yes no on off 0 1", value);
}

static bool is_plain(const char *value)
{
    return !text_has_control(value, strlen(value));
}

/* "..", or a name with a slash, would be taken for a path. */
static bool is_remote_name(const char *value)
{
    return is_word(value) && !text_starts(value, "..");
}

static bool is_refspec(const char *value)
{
    const char *colon = strchr(value, ':'), *target = colon ? colon + 1 : "refs/remotes/";
    return is_plain(value) && *value != '-' &&
           (text_starts(target, "refs/remotes/") || text_starts(target, "refs/tags/"));
}

/* https://HOST/…, ssh://[USER@]HOST/… or [USER@]HOST:PATH. No part of it may read as an option of ssh. */
static bool is_network_url(const char *value)
{
    size_t scheme = text_starts(value, "https://") ? strlen("https://")
                    : text_starts(value, "ssh://") ? strlen("ssh://")
                                                   : 0;
    const char *host = value + scheme;
    if (*host != '-' && host[strspn(host, WORD)] == '@')
        host += strspn(host, WORD) + 1;
    const char *rest = host + strspn(host, WORD);
    if (rest == host || *host == '-' || *host == '.' || rest[strspn(rest, WORD ":/~+%@")])
        return false;
    return scheme ? *rest == '/' || *rest == ':'
                  : *rest == ':' && rest[1] != ':' && rest[1] != '-' && !text_starts(rest, "://");
}

static bool is_update_mode(const char *value)
{
    return is_one_of("checkout rebase merge none", value);
}

static bool is_format_version(const char *value)
{
    return is_one_of("0 1", value);
}

static const struct {
    const char *section; /* with ".*" if it has a subsection */
    const char *keys;
    bool (*check)(const char *value);
    bool only_if_new;
} settings[] = {
    {"branch.*", "remote pushremote", is_remote_name},
    {"branch.*", "merge", is_full_ref_name},
    {"branch.*", "rebase", is_word},
    {"branch.*", "description", is_text},
    {"remote.*", "url pushurl", is_network_url},
    {"remote.*", "fetch", is_refspec},
    {"remote.*", "prune promisor", is_boolean},
    {"remote.*", "tagopt partialclonefilter", is_plain},
    {"remote", "pushdefault", is_remote_name},
    {"submodule.*", "url", is_network_url},
    {"submodule.*", "active", is_boolean},
    {"submodule.*", "update", is_update_mode},
    {"submodule", "active", is_plain},
    {"user", "name email", is_plain},
    {"core", "sparsecheckout sparsecheckoutcone", is_boolean},
    {"core", "autocrlf eol", is_word},
    {"core", "repositoryformatversion", is_format_version},
    {"core", "filemode bare logallrefupdates ignorecase symlinks precomposeunicode", is_boolean, true},
    {"extensions", "objectformat", is_word, true},
    {"extensions", "worktreeconfig", is_boolean},
    {"index", "sparse", is_boolean},
    {"pull", "rebase ff", is_word},
    {"push", "autosetupremote", is_boolean},
    {"fetch", "prune", is_boolean},
    {"init", "defaultbranch", is_name},
    {"lfs", "repositoryformatversion", is_format_version},
};

bool git_setting_is_inert(const char *key, const char *value, bool is_new)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    if (!first || !is_plain(key))
        return false;
    AUTO_FREE char *section = text_format("%.*s%s", (int)(first - key), key, first == last ? "" : ".*");
    for (size_t i = 0; i < COUNT(settings); i++)
        if (text_equal(settings[i].section, section) && is_one_of(settings[i].keys, last + 1))
            return (is_new || !settings[i].only_if_new) && (!value || settings[i].check(value));
    return false;
}
