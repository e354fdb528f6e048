sharness-demo(1)

# NAME

sharness-demo - run a SHarness session that needs no key and no internet

# SYNOPSIS

*sharness-demo*

# DESCRIPTION

A scripted agent edits a file, runs a command, fetches from an allowed and a refused
host, reads a fake secret and deletes a file. Then *sharness-ai undo* puts the files
back. The model and the web host are scripted too, on
loopback. The launcher, the roles and the sandboxes are the real ones. It works in
a temporary folder and leaves nothing behind.

# EXIT STATUS

0 only if every step went as it says. Otherwise run *sharness-ai doctor*.

# SEE ALSO

*sharness-session*(1), *sharness-ai*(1)
