"""Runs a command under one Landlock layer and nothing else: landlocked.py FOLDER... -- COMMAND..."""

import ctypes
import os
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, PATH_BENEATH, NO_NEW_PRIVS = 444, 445, 446, 1, 38
RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}  # how many there are for files; 16 from then on
LIBC = ctypes.CDLL(None, use_errno=True)


def call(number, *arguments):
    result = LIBC.syscall(number, *(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock")
    return result


def main():
    split = sys.argv.index("--")
    rights = (1 << RIGHTS_BY_ABI.get(call(CREATE_RULESET, 0, 0, 1), 16)) - 1
    ruleset = call(CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for folder in sys.argv[1:split]:
        call(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, os.open(folder, os.O_PATH)), 0)
    LIBC.prctl(NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    call(RESTRICT_SELF, ruleset, 0)
    os.execvp(sys.argv[split + 1], sys.argv[split + 1 :])


if __name__ == "__main__":
    main()
