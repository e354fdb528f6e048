/* What is passed on to the person's agent names the listed key, and asks for a signature in git's namespace. */
#include "session/ssh_agent.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "\x0d\0\0\0\x03key", purpose[] = "SSHSIG\0\0\0\x03git\0\0\0\0";
    AUTO_LIST keys = {0};
    list_add(&keys, "a2V5");
    if (ssh_agent_signs_for_git((const char *)data, size, &keys) &&
        (memcmp(data, start, sizeof start - 1) != 0 ||
         memcmp(data + sizeof start - 1 + sizeof(uint32_t), purpose, sizeof purpose - 1) != 0))
        abort();
    return 0;
}
