sharness-ai(1)

# NAME

sharness-ai - run a coding agent with no key, network, shell or write access of its own

# SYNOPSIS

*sharness-ai* _command_ [_argument_]...

# DESCRIPTION

SHarness starts a program, the app, in a sandbox. Five daemons, the roles, hold
its keys, call its model, fetch for it, write its files and run its commands.
One JSON manifest holds every rule, and a session starts only on a manifest whose
hash you gave, signed or trusted.

*sharness-session*(1) is the short way in. *sharness-demo*(1) shows a session
without a key or the internet. *sharness-ai doctor* checks this machine.

A rule that this machine cannot enforce stops the launch, with its cause and the
remedy. *--best-effort* runs anyway and prints each rule that is not held.

Messages go to standard error. Reports take *--json*.

# COMMANDS

@COMMANDS@

# EXIT STATUS

*launch* and *run* exit with the child's status, or 128+N for signal N. Bad usage is 2,
and their other failures are:

125
	The hash or signature did not match, or a file was refused.

126
	A rule cannot be enforced.

127
	There is no such command.

The other commands exit with 0 if all is well, 1 if a check failed or a file was
refused, and 2 for bad usage or unreadable input.

# FILES

_$XDG\_CONFIG\_HOME/sharness-ai_
	Your manifests, trusted hashes and keys.

_$XDG\_STATE\_HOME/sharness-ai_
	A folder for each workspace, with its private homes, audit logs, held and
	staged changes, and what *undo* needs.

No sandbox sees either.

# SEE ALSO

*sharness-session*(1), *sharness-bash*(1), *sharness-check-edges*(1),
*sharness-roles*(8). The full manual is installed in _share/doc/sharness-ai_.
