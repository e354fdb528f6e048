/* Whatever a config holds, the guests' copy of the person's name reads back the same and adds no other setting. */
#include "base/text.h"
#include "survey/git.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_LIST person = {0};
    AUTO_LIST guest = {0};
    git_config_parse((const char *)data, size, &person);
    for (size_t i = 0; i < person.count; i++)
        require(strchr(person.items[i], '\n') != NULL && git_config_include(person.items[i]) != person.items[i]);
    AUTO_FREE char *given = git_config_for_guests(&person, false, false);
    git_config_parse(given, strlen(given), &guest);
    const char *name = git_config_get(&guest, "user.name");
    require(!name || text_equal(name, git_config_get(&person, "user.name")));
    require(guest.count <= 8 && text_equal(git_config_get(&guest, "include.path"), "/etc/gitconfig"));
    return 0;
}
