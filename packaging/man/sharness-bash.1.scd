sharness-bash(1)

# NAME

sharness-bash - the shell of an app in a SHarness session

# SYNOPSIS

*sharness-bash* [*--profile* _name_] [bash's own arguments]

*sharness-bash* [*--profile* _name_] *--mcp*

# DESCRIPTION

Inside the app's sandbox this program is _/bin/sh_, _/bin/bash_ and *$SHELL*. It runs
nothing itself. It passes its arguments, folder, input and signals to
*sharness.bash*, which runs bash in a fresh sandbox. It prints the output, in which
secrets are replaced, and exits with the command's status.

Called by a name in the manifest's _app.forward_, it has that program run instead.
Called as *sharness-run* _line_ [_argument_]..., it has bash run that line.

# OPTIONS

*--profile* _name_
	Run under this profile of the manifest, and not under the default one. A profile
	with _approve_ waits for the panel, or *sharness-ai approve*.

*--mcp*
	Serve the tool run_command over the Model Context Protocol, on standard input
	and output.

# ENVIRONMENT

*SHARNESS\_AI\_SHELL\_SOCKET*
	Where the bridge listens, as unix:_path_. By default it is an abstract socket in
	the app's network namespace.

# SEE ALSO

*sharness-ai*(1), *sharness-roles*(8)
