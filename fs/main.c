#include "fs/service.h"

int main(int argc, char **argv)
{
    struct fs_service service = {.gate = {.root = -1}};
    return role_main(argc, argv, &fs_definition, &service);
}
