#include "workspace/added.h"

#include "base/text.h"
#include "session/guest.h"

#include <string.h>

/* The path is escaped twice: as a pattern, and as the name of a subsection. */
static void include_for(struct buffer *text, const char *path, const char *ending, const char *file)
{
    if (!path || text_has_control(path, strlen(path)))
        return;
    buffer_append_text(text, "[includeIf \"gitdir:");
    for (const char *at = path; *at; at++)
        buffer_printf(text, "%s%s%c", strchr("*?[\\", *at) ? "\\\\" : "", strchr("\"\\", *at) ? "\\" : "", *at);
    buffer_printf(text, "%s\"]\npath = %s\n", ending, file);
}

char *added_extend_git_config(const struct session_info *session, const char *config)
{
    AUTO_BUFFER text = {0};
    bool has_subfolder = false;
    buffer_append_text(&text, config);
    for (size_t i = 0; !session->number && i < session->added_count; i++) {
        const struct session_info *added = &session->added[i];
        AUTO_FREE char *file = session_place(added, GUEST_GIT_CONFIG);
        include_for(&text, added->workspace, "/", file);
        include_for(&text, added->mounts.own_git_name, "", file);
        has_subfolder |= added->mounts.is_subfolder;
    }
    /* Git reads the first before it knows the repository. Without the second, it would remove a sibling's files. */
    if (has_subfolder)
        buffer_append_text(&text, "[safe]\ndirectory = *\n[sparse]\nexpectFilesOutsideOfPatterns = true\n");
    return text_copy(buffer_text(&text));
}
