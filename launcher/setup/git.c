/*
 * Copies each of git's config files, with the files that they include, whatever the condition. Git itself then
 * resolves them inside, where the home and the repositories have their own paths.
 */
#include "survey/git.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/setup/planner.h"
#include "launcher/setup/toolchains.h"

#include <string.h>

enum { MOST_FILES = 200 };

struct carrying {
    struct planner *planner;
    const json_t *part;
    struct list paths, insides; /* of the files, as they are found */
    struct list keys;           /* each user.signingKey */
    bool signs, signs_with_ssh, can_sign;

    /* Of the present file. */
    struct sifting sifting;
    char *folder;
    struct buffer text;
};

static bool is_ssh_url(const char *url)
{
    return text_starts(url, "ssh://") || (!strstr(url, "://") && url[strcspn(url, ":/")] == ':');
}

/* A condition's ./ and ~/ would mean another folder for the copy. */
static char *fix_condition(const struct carrying *carrying, const char *condition)
{
    const char *pattern = strchrnul(condition, ':');
    int length = (int)(pattern - condition);
    if (text_starts(condition, "gitdir") && text_starts(pattern, ":./"))
        return text_format("%.*s:%s%s", length, condition, carrying->folder, pattern + strlen(":."));
    if (text_starts(condition, "gitdir") && text_starts(pattern, ":~/") && !carrying->planner->plan->setup.home)
        return text_format("%.*s:%s%s", length, condition, carrying->planner->real_home, pattern + strlen(":~"));
    return text_copy(condition);
}

static bool screen_subsection(struct carrying *carrying, const char *subsection, struct buffer *kept)
{
    AUTO_LIST origins = {0};
    bool is_kept = value_screen(carrying->planner, subsection, kept, &origins) != SCREEN_SECRET;
    for (size_t i = 0; i < origins.count; i++)
        origin_offer(carrying->planner, carrying->sifting.source, origins.items[i], NULL,
                     member_text(carrying->part, "inject_flags"));
    return is_kept;
}

static void add_include(struct carrying *carrying, const char *value, struct buffer *kept)
{
    AUTO_FREE char *path = planner_absolute(carrying->planner, carrying->folder, value);
    buffer_append_text(kept, path);
    if (list_has(&carrying->paths, path) || paths_include(&carrying->planner->writable, path))
        return;
    list_add(&carrying->paths, path);
    list_add(&carrying->insides, path);
}

static void show_named(struct carrying *carrying, const char *name, const char *value, struct buffer *kept)
{
    struct planner *planner = carrying->planner;
    AUTO_FREE char *path = planner_absolute(planner, NULL, value);
    buffer_append_text(kept, path && !planner->plan->setup.home ? path : value);
    if (!path || access(path, F_OK) < 0 || show_is_visible(planner, path, RIGHT_EXEC))
        return;
    AUTO_BUFFER list = {0};
    bool is_among_keys = planner_is_private(planner, path) && text_ends(name, "signersfile");
    if (is_among_keys && planner_read(planner, path, &list) && !strstr(buffer_text(&list), "PRIVATE KEY"))
        return planner_copy(planner, path, buffer_text(&list));
    AUTO_FREE char *remedy = remedy_for("--exec", path);
    if (!show_path(planner, SHOW_TO_RUNNERS, path, NULL))
        planner_leave_out(planner, remedy, "%s, which is your %s", value, name);
    AUTO_LIST hooks = {0};
    if (text_equal(name, "core.hookspath"))
        paths_matching(path, "*", &hooks);
    for (size_t i = 0; i < hooks.count; i++) {
        AUTO_FREE char *word = text_shell_word(hooks.items[i]);
        scripts_follow(planner, &(struct command_line){word, "a hook of git's", .is_persons = true});
    }
}

/* Git gets the public key itself, and then asks the agent's socket to sign. */
static void add_signing_key(struct carrying *carrying, const char *value, struct buffer *kept)
{
    AUTO_FREE char *path = planner_absolute(carrying->planner, NULL, value);
    AUTO_FREE char *public = !path ? NULL : text_format("%s%s", path, text_ends(path, ".pub") ? "" : ".pub");
    AUTO_BUFFER file = {0};
    const char *key = value + (text_starts(value, "key::") ? strlen("key::") : 0);
    if (public && planner_read(carrying->planner, public, &file))
        key = buffer_text(&file);
    const char *blob = strstr(key, " AAAA");
    if (!blob || strchr(key, ' ') != blob)
        return (void)buffer_append_text(kept, value);
    int length = (int)strcspn(blob + 1, " \r\n");
    buffer_printf(kept, "key::%.*s", (int)(blob + 1 - key) + length, key);
    list_printf(&carrying->keys, "%.*s", length, blob + 1);
}

static bool decide(struct carrying *carrying, const struct git_setting *setting, const char *name, struct buffer *kept)
{
    const char *value = setting->value ? setting->value : "true";
    struct planner *planner = carrying->planner;
    if (text_equal(name, "include.path") || text_equal(name, "includeif.path"))
        return add_include(carrying, value, kept), true;
    if (names_match(carrying->part, "paths", name))
        return show_named(carrying, name, value, kept), true;
    if (text_equal(name, "user.signingkey"))
        return add_signing_key(carrying, value, kept), true;
    /* Another program would talk to a password manager, which only the agent's socket can reach. */
    if (text_equal(name, "gpg.program") && text_equal(setting->subsection, "ssh"))
        return false;
    carrying->signs_with_ssh |= text_equal(name, "gpg.format") && text_equal(value, "ssh");
    if (names_match(carrying->part, "signing", name) && strcasecmp(value, "false") != 0) {
        carrying->signs = true;
        return buffer_append_text(kept, carrying->can_sign ? value : "false");
    }
    if (glob_name("url.*insteadof", name) && setting->subsection && is_ssh_url(setting->subsection) &&
        text_starts(value, "http")) {
        AUTO_FREE char *origin = origin_in(value);
        planner_leave_out(planner, NULL, "git's rewrite of %s to SSH, which a session cannot reach",
                          origin ? origin : "a URL");
        return false;
    }
    if (text_equal(name, "credential.helper") && *value)
        planner_supersede(planner, "the credential helper", carrying->sifting.source, "net adds tokens, by --inject");
    enum fate fate = sifting_judge(&carrying->sifting, name, setting->key, value, kept);
    AUTO_FREE char *origin = setting->subsection ? origin_in(setting->subsection) : NULL;
    if (fate == FATE_CREDENTIAL && origin)
        origin_offer(planner, carrying->sifting.source, origin, NULL, member_text(carrying->part, "inject_flags"));
    else if (fate == FATE_CREDENTIAL)
        list_add_once(&carrying->sifting.secret, name);
    return fate == FATE_KEPT;
}

static void on_setting(void *context, const struct git_setting *setting)
{
    struct carrying *carrying = context;
    AUTO_FREE char *name = text_format("%s.%s", setting->section, setting->key);
    AUTO_FREE char *condition = setting->subsection ? fix_condition(carrying, setting->subsection) : NULL;
    AUTO_BUFFER value = {0};
    AUTO_BUFFER subsection = {0};
    if (!decide(carrying, setting, name, &value))
        return;
    if (condition && text_starts(condition, "gitdir"))
        buffer_append_text(&subsection, condition);
    else if (condition && !screen_subsection(carrying, condition, &subsection))
        return list_add_once(&carrying->sifting.secret, name);
    const struct git_setting kept = {setting->section, condition ? buffer_text(&subsection) : NULL, setting->key,
                                     setting->value || !text_equal(value.data, "true") ? buffer_text(&value) : NULL};
    git_config_append(&carrying->text, &kept);
}

static void read_file(struct carrying *carrying, size_t index, bool copies)
{
    struct planner *planner = carrying->planner;
    AUTO_FREE char *path = text_copy(carrying->paths.items[index]);
    AUTO_FREE char *remedy = remedy_for("--read", path);
    AUTO_BUFFER text = {0};
    if (!planner_read(planner, path, &text))
        return;
    carrying->sifting = (struct sifting){planner, carrying->part, planner_short(planner, path)};
    carrying->folder = path_parent(path);
    git_config_visit(buffer_text(&text), text.length, on_setting, carrying);
    if (copies) {
        planner_copy(planner, carrying->insides.items[index], buffer_text(&carrying->text));
        list_add(&planner->plan->carried, carrying->sifting.source);
    }
    sifting_finish(&carrying->sifting, remedy);
    buffer_free(&carrying->text);
    free(carrying->folder);
}

static void plan_signing(struct carrying *carrying)
{
    struct planner *planner = carrying->planner;
    const char *lack = !carrying->signs_with_ssh             ? "only an SSH key signs in a session (gpg.format = ssh)"
                       : !carrying->keys.count               ? "user.signingKey names no public key"
                       : planner->question.lacks_signing_key ? "no ssh-agent holds the key: run ssh-add"
                                                             : NULL;
    carrying->can_sign = !lack && planner_has(planner, "signing");
    if (carrying->can_sign) {
        list_extend(&planner->plan->signing_keys, &carrying->keys);
        list_add(&planner->plan->carried, "commit signing, through your ssh-agent");
    } else if (carrying->signs) {
        planner_leave_out(planner, lack ? NULL : ALLOW "--setup signing", "commit signing, which is off since %s",
                          lack ? lack : "the manifest does not list it");
    }
}

void git_carry(struct planner *planner, const json_t *part)
{
    struct carrying carrying = {planner, part};
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(part, "files"), i, file) {
        AUTO_FREE char *inside = NULL;
        AUTO_FREE char *path = planner_locate(planner, file, &inside);
        if (!path)
            continue;
        list_add(&carrying.paths, path);
        list_add(&carrying.insides, inside);
    }
    /* Whether git can sign depends on every file. */
    for (i = 0; i < carrying.paths.count && i < MOST_FILES; i++)
        read_file(&carrying, i, false);
    plan_signing(&carrying);
    for (i = 0; i < carrying.paths.count && i < MOST_FILES; i++)
        read_file(&carrying, i, true);
    if (carrying.paths.count > MOST_FILES)
        planner_leave_out(planner, NULL, "git's config files beyond the first %d", MOST_FILES);
    list_free(&carrying.paths);
    list_free(&carrying.insides);
    list_free(&carrying.keys);
}
