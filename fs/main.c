#include "fs/service.h"

int main(int argc, char **argv)
{
    struct fs_service service = {0};
    return role_main(argc, argv, &fs_definition, &service);
}
