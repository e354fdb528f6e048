#include "launcher/setup/launch.h"

#include "base/path.h"
#include "launcher/session/session.h"

bool setup_prepare(struct session *session, struct error *error)
{
    (void)error;
    struct session_setup *setup = &session->info.setup;
    if (!list_has(&session->manifest->setup, "home"))
        return true;
    setup->home_as_named = path_of_home();
    setup->home = realpath(setup->home_as_named, NULL);
    for (size_t i = 0; i < session->guests.count; i++)
        if (setup->home && paths_include(&guests_rules(session->manifest, i)->policy.read, setup->home))
            free(TAKE(setup->home));
    list_add(&setup->ways, setup->home_as_named);
    return true;
}

void setup_note_line(struct session *session, const json_t *line)
{
    (void)session, (void)line;
}

void setup_finish(struct session *session)
{
    (void)session;
}
