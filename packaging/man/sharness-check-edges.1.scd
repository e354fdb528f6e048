sharness-check-edges(1)

# NAME

sharness-check-edges - try every caller against every role, and compare with the manifest

# SYNOPSIS

*sharness-check-edges* *--manifest* _file_ [*--json*] [*--identity* _dir_ *--peer* _role_=_address_...]

# DESCRIPTION

It makes a CA, starts the real roles, tries every caller against every callee with
real handshakes, and prints the matrix. It also tries no certificate, another CA,
another session, another manifest, an expired certificate, TLS 1.2, plain text, and a server that
poses as another role.

# OPTIONS

*--manifest* _file_
	The manifest whose edges must hold.

*--json*
	Print the result as JSON.

*--identity* _dir_, *--peer* _role_=unix:_path_|tcp:_host_:_port_
	Check a running deployment, with the folder that *sharness-ai pki init* wrote.

*--outer-sandbox*, *--best-effort*
	Passed to the roles that it starts; see *sharness-roles*(8).

# EXIT STATUS

0 only if what it saw equals the manifest. 1 if something differs, a role did not
start or the manifest was refused. 2 for bad usage, an unreadable manifest or an
unusable identity folder.

# SEE ALSO

*sharness-ai*(1), *sharness-roles*(8)
