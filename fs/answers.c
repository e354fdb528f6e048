#include "fs/answers.h"

#include "base/file.h"
#include "fs/service.h"
#include "session/agent.h"

static bool read_file(const struct gate *gate, const char *path, struct buffer *text)
{
    struct error ignored;
    AUTO_CLOSE int file = beneath_open(gate->root, path);
    return file < 0 ? errno == ENOENT : fd_read_all(file, LIMIT_ANSWERS_FILE_BYTES, text, &ignored);
}

bool answers_take(struct edits *edits, const char *from, const char *to)
{
    const struct gate *gate = edits->gate;
    struct refusal refusal;
    AUTO_BUFFER before = {0};
    AUTO_BUFFER after = {0};
    AUTO_LIST answers = {0};
    if (!agent_keeps_answers_in(gate->agent, to) || gate_admit(gate, to, S_IFREG, true, &refusal) ||
        !gate_admit(gate, to, S_IFREG, false, &refusal) || !gate_admit(gate, from, S_IFREG, true, &refusal))
        return false;
    if (!read_file(gate, to, &before) || !read_file(gate, from, &after) ||
        !agent_new_answers(gate->agent, &before, &after, &answers) || !edits_remove(edits, from, &refusal))
        return false;
    for (size_t i = 0; i < answers.count; i++)
        audit_allow("answer", json_pack("{s:o, s:o}", "path", json_text(to), "answer", json_text(answers.items[i])));
    return true;
}
