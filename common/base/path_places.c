/* Where the person's folders are. */
#include "base/path.h"

#include "base/text.h"

#include <pwd.h>

char *path_of_home(void)
{
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        return text_copy(home);
    const struct passwd *account = getpwuid(getuid());
    return text_copy(account ? account->pw_dir : "/nonexistent");
}

static char *person_folder(const char *variable, const char *usual)
{
    const char *chosen = getenv(variable);
    if (chosen && chosen[0] == '/')
        return path_join(chosen, "sharness-ai");
    AUTO_FREE char *home = path_of_home();
    AUTO_FREE char *base = path_join(home, usual);
    return path_join(base, "sharness-ai");
}

char *path_of_config(void)
{
    return person_folder("XDG_CONFIG_HOME", ".config");
}

char *path_of_states(void)
{
    return person_folder("XDG_STATE_HOME", ".local/state");
}
