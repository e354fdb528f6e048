sharness-session(1)

# NAME

sharness-session - run a coding agent in this folder, under rules that you accept once

# SYNOPSIS

*sharness-session* [_option_]... [--] _app_ [_argument_]...

# DESCRIPTION

The first time, it makes a manifest outside the workspace, shows what the agent
may read, write, run and reach, and asks once. After that it just starts. A changed
manifest is shown as a diff and asked about again. Without a terminal it needs
a trusted manifest, *--expect-hash* or *--root-key*.

When the agent needs a host, a model or a port that no rule allows, the terminal
rings. Ctrl-] opens a panel, in which you allow it once, for the session or
always. Typing that key twice sends it to the agent.

At exit it prints what the session did, and each refusal with the command that
would allow it.

# OPTIONS

*--add-dir* _dir_
	Let the agent work in this folder too, under the workspace's rules. It may be
	given up to eight times. Claude Code's own *--add-dir* does the same.

*--preset* _name_, *--host* _name_, *--ssh* [_user_@]_host_[:_port_]
	Add a rule to the kept manifest first. So does every other rule option of
	*sharness-ai manifest allow*.

*--panel-key* ctrl-_key_|none
	The key that opens the panel. With none, nothing is asked.

*--app* _name_
	Which agent the app is, such as claude-code, codex or gemini. By default it
	goes by the app's name. Any other app is generic, and what it starts without
	a shell is not audited.

*--api* _name_
	The model's API, or one of the agent's providers. By default it goes by the
	agent's usual variables.

*--upstream* _url_, *--region* _name_
	Where that provider is.

*--auth* x-api-key|bearer|api-key|x-goog-api-key|sigv4
	How the kept manifest sends the model's key.

*--manifest* _file_
	Use this manifest, and not the one kept for the workspace.

*--expect-hash* _hash_, *--root-key* _k1file_
	Start without asking if this is the manifest's hash, or if this identity signed it.

*--refresh* _name_[=_seconds_]
	Run that secret's command again, so that no request carries a value older
	than _seconds_, by default 120. It is kept in the manifest.

*--secret* _name_=env:_variable_|file:_path_|cmd:_command_
	Give a secret to kms.

*--workspace* _dir_, *--state* _dir_, *--audit* _file_, *--stage*, *--no-undo*, *--best-effort*
	As for *sharness-ai launch*.

# ENVIRONMENT

The model's key comes from the agent's usual variable, such as
*ANTHROPIC\_API\_KEY*, *OPENAI\_API\_KEY* or *GEMINI\_API\_KEY*. The app never sees it.
A base URL, such as *OPENAI\_BASE\_URL*, is read when the manifest is made.

# FILES

_$XDG\_CONFIG\_HOME/sharness-ai/defaults.json_, _.sharness.json_
	Your recipe and the team's: short lists of rules, which are read at each start.

_$XDG\_CONFIG\_HOME/sharness-ai/agents/NAME.json_
	Describes an agent of your own. It is copied into the manifest.

# EXIT STATUS

As for *sharness-ai launch*.

# EXAMPLE

```
cd my-project
sharness-session --preset npm claude
```

# SEE ALSO

*sharness-ai*(1)
