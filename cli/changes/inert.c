/* Whether a staged change could make the person's git run something. A stage may be of any age, or a killed session's.
 */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "confine/reader.h"
#include "survey/survey.h"
#include "workspace/git/allowed.h"

#include <fcntl.h>
#include <string.h>

struct question {
    const char *name, *path, *workspace;
    enum git_need need;
    int staged, real; /* the second may be -1 */
};

static void read_settings(int fd, struct list *settings)
{
    AUTO_BUFFER text = {0};
    struct error ignored;
    if (fd >= 0 && !fd_read_all(fd, LIMIT_GIT_CONFIG_BYTES, &text, &ignored))
        list_add(settings, "too.large\n");
    git_config_parse(buffer_text(&text), text.length, settings);
}

static bool is_inert_config(const struct question *question)
{
    AUTO_LIST staged = {0};
    AUTO_LIST real = {0};
    read_settings(question->staged, &staged);
    read_settings(question->real, &real);
    for (size_t i = 0; i < staged.count; i++) {
        AUTO_FREE char *key = text_slice(staged.items[i], strcspn(staged.items[i], "\n"));
        if (!list_has(&real, staged.items[i]) &&
            !git_setting_is_inert(key, staged.items[i] + strlen(key) + 1, question->real < 0))
            return false;
    }
    return true;
}

/* It must lead into a `.git` of the workspace, all of whose files are judged in turn. */
static bool is_inert_pointer(const struct question *question, const char *content, const char *prefix)
{
    AUTO_FREE char *written = text_starts(content, prefix)
                                  ? text_slice(content + strlen(prefix), strcspn(content + strlen(prefix), "\n"))
                                  : NULL;
    const char *rest = written;
    while (rest && text_starts(rest, "../"))
        rest += strlen("../");
    AUTO_FREE char *folder = path_folder(question->path);
    AUTO_FREE char *target = written && !strstr(rest, "..") ? path_follow(question->workspace, folder, written) : NULL;
    const char *inner = target && path_in_git(target) ? target + path_git_length(target) : "-";
    return *prefix ? text_starts(inner, "/modules/") || text_starts(inner, "/worktrees/")
                   : !*inner && !text_equal(target, ".git");
}

static void answer(const void *context, struct buffer *verdict)
{
    const struct question *question = context;
    AUTO_BUFFER text = {0};
    struct error ignored;
    bool is_inert = question->need == GIT_NEEDS_CONFIG
                        ? is_inert_config(question)
                        : fd_read_all(question->staged, LIMIT_GIT_FILE_BYTES, &text, &ignored);
    if (!question->name)
        is_inert = is_inert && is_inert_pointer(question, buffer_text(&text), "gitdir: ");
    else if (question->need == GIT_NEEDS_CONTENT)
        is_inert =
            is_inert && git_content_is_inert(question->name, buffer_text(&text), text.length) &&
            (!glob_path("worktrees/*/gitdir", question->name) || is_inert_pointer(question, buffer_text(&text), ""));
    buffer_append_text(verdict, is_inert ? "inert" : "");
}

static bool has(const struct review *review, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_PLACE(place);
    return stage_find(&review->stage, path, &place) || areas_find(&review->stage.real, path, &place);
}

/* With these names any folder is a git folder, whose config and hooks lie among the working files. */
static bool is_in_bare_layout(const struct review *review, const struct staged *change)
{
    const char *name = path_name(change->path);
    AUTO_FREE char *folder = path_folder(change->path);
    if (text_equal(path_name(folder), "hooks") && !text_ends(name, ".sample"))
        *(strrchr(folder, '/') ? strrchr(folder, '/') : folder) = '\0';
    else if (!text_equal(name, "HEAD") && !text_equal(name, "config") && !text_equal(name, "commondir"))
        return false;
    return has(review, folder, "HEAD") &&
           ((has(review, folder, "objects") && has(review, folder, "refs")) || has(review, folder, "commondir"));
}

bool review_is_inert(const struct review *review, const struct staged *change)
{
    const char *name = review_git_name(review, change->path);
    bool is_pointer = !name && path_in_git(change->path);
    if (S_ISDIR(change->mode))
        return true;
    AUTO_PLACE(link);
    if (S_ISLNK(change->mode) && stage_find(&review->stage, change->path, &link) && link_may_enter_home(&link))
        return false;
    if (!name && !is_pointer)
        return change->kind == STAGED_DELETED || !is_in_bare_layout(review, change);
    enum git_need need = name                    ? git_file_need(name, change->mode)
                         : S_ISREG(change->mode) ? GIT_NEEDS_CONTENT
                                                 : GIT_NEEDS_TO_GO;
    /* Without its HEAD, git would look for the repository elsewhere. A hook may be a guard. */
    if (change->kind == STAGED_DELETED)
        return !text_equal(change->path, ".git/HEAD") && !text_equal(change->path, ".git/config") &&
               !(need == GIT_NEEDS_TO_GO && text_starts(change->path, ".git/"));
    if (need != GIT_NEEDS_CONTENT && need != GIT_NEEDS_CONFIG)
        return need != GIT_NEEDS_TO_GO;
    AUTO_PLACE(staged);
    AUTO_PLACE(real);
    AUTO_CLOSE int ours = stage_find(&review->stage, change->path, &staged) ? place_open(&staged, O_RDONLY) : -1;
    AUTO_CLOSE int theirs = areas_find(&review->stage.real, change->path, &real) ? place_open(&real, O_RDONLY) : -1;
    const struct question question = {name, change->path, review->stage.workspace, need, ours, theirs};
    AUTO_BUFFER verdict = {0};
    struct error ignored;
    return ours >= 0 &&
           reader_call(answer, &question, (struct reader_means){(int[]){ours, theirs}, 2}, &verdict, &ignored) &&
           verdict.length;
}
