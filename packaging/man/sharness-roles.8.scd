sharness-roles(8)

# NAME

sharness.kms, sharness.net, sharness.fs, sharness.bash, sharness.llm, sharness.bridge, sharness.workspace, sharness.keeper, sharness.launcher - the daemons of a SHarness session

# SYNOPSIS

*sharness.*_role_ *--manifest* _file_ *--expect-hash* _hash_ *--identity* _dir_ *--listen* _address_ [_option_]...

# DESCRIPTION

*sharness.launcher* runs one session on this machine; it is *sharness-ai launch*, and
takes its options. *sharness.cli* holds the commands of *sharness-ai*, which starts it.
Each of the others also runs alone, as a service, and confines itself
before it reads a key. *sharness-ai deploy* writes the files for that.

*sharness.kms*
	Holds the secrets, and hands them to net and llm.

*sharness.net*
	The proxy to the manifest's hosts.

*sharness.fs*
	Reads and writes the workspace.

*sharness.bash*
	Runs each command in a fresh sandbox. It needs user namespaces and a fresh _/proc_.

*sharness.llm*
	The gateway to the model.

*sharness.bridge*
	Listens on the app's loopback and speaks for it over mutual TLS.

*sharness.workspace* --manifest fd:N --session fd:N --lifeline fd:N
	Keeps the mounts that hide and protect paths. The launcher starts it, and so does sharness.bash on its own.

*sharness.keeper*
	The part of a role that stays outside its sandbox, to open files and listeners and pass on signals. Each role starts its own.

Each decision is one JSON line on standard output. A role stops if it cannot write one.
Without a launcher it chains and signs them, for *sharness-ai audit verify --identity*.

# OPTIONS

An _address_ is unix:_path_ or tcp:_host_:_port_. A listener may also be fd:_N_, for
socket activation.

*--manifest* _file_, *--expect-hash* _hash_
	The rules. The role starts only if the hash matches.

*--identity* _dir_
	The role's files from *sharness-ai pki init*.

*--listen* _address_
	Where it serves mutual TLS. The bridge has usual addresses, and takes
	llm|net|fs|bash|shell=_address_ to change one.

*--peer* _role_=_address_
	Where a callee listens. Each call connects anew.

*--health* _address_
	Serve _/livez_, _/readyz_ and _/metrics_ in plain HTTP.

*--workspace* _dir_
	For fs and bash.

*--secret* _name_=file:_path_
	For kms. A regular file is read again at each reload.

*--drain* _seconds_
	How long open requests may go on after SIGTERM: 0 to 3600, by default 25.

*--wait* _seconds_
	How long a call tries to reach a callee that is down: 0 to 3600, by default 20.

*--state* _dir_
	For kms, llm and net: where use counts, the tokens spent and amendments outlive a
	restart. A second replica on the same folder is refused.

*--state* _dir_, *--tmp* _dir_
	For bash: where the profiles' homes are kept, and the _/tmp_ that the default
	profile shares with the app.

*--outer-sandbox*
	For a container that refuses namespaces: use only Landlock and seccomp.

*--best-effort*
	Run although a rule cannot be enforced, and print each such rule.

# SIGNALS

SIGTERM, SIGINT
	Stop accepting, let open requests finish for up to *--drain* seconds, and exit with 0.

SIGHUP
	Read the identity folder and kms's secrets again. Files that are unfit leave the old ones in use.

# ENVIRONMENT

*NOTIFY\_SOCKET* and *WATCHDOG\_USEC* are honoured as in *sd\_notify*(3).

# EXIT STATUS

2 for bad usage, 125 if the manifest, its hash, the identity or a secret was refused,
and 126 if the role cannot confine itself, listen or use its *--state*.

# SEE ALSO

*sharness-ai*(1), *sharness-check-edges*(1)
