node_trust = shared_module(
  'node-trust', 'session/node_trust.c', name_prefix: '', include_directories: includes, link_args: '-s',
  override_options: ['b_sanitize=none'],
  c_args: '-fno-sanitize=all',
)
# A generator takes no build target.
node_trust_file = custom_target(input: node_trust, output: 'node_trust.so', command: ['cp', '@INPUT@', '@OUTPUT@'])
sqlite = dependency('sqlite3', version: '>=3.36')
launcher = declare_dependency(
  link_with: static_library(
    'launcher', embed.process(node_trust_file),
    'audit/chain.c', 'audit/key.c', 'audit/log.c', 'audit/summary.c', 'audit/tail.c', 'audit/verify.c',
    'foreground/caller.c', 'foreground/calls.c', 'foreground/foreground.c', 'foreground/init.c', 'foreground/terminal.c',
    'foreground/suspects.c', 'foreground/writes.c', 'panel/cards.c', 'panel/inbox.c',
    'panel/keys.c', 'panel/modes.c', 'panel/layout.c', 'panel/panel.c', 'panel/screen.c', 'rules/amend.c',
    'rules/control_socket.c', 'rules/guests.c', 'rules/keep.c', 'rules/listening.c', 'rules/ports.c', 'rules/views.c',
    'session/admit.c', 'session/app.c', 'session/daemons.c', 'session/folders.c', 'session/issuer.c',
    'session/homes.c', 'session/loader.c', 'session/messages.c', 'session/needs.c', 'session/roles.c', 'session/secrets.c',
    'session/renewer.c', 'session/secret_pipe.c', 'session/session.c', 'session/state.c',
    'session/store_formats.c', 'session/trust_stores.c', 'trust/kept.c',
    'trust/signature.c', 'trust/trust.c', 'setup/agent.c', 'setup/agent_home.c', 'setup/agent_package.c',
    'setup/agent_settings.c', 'setup/agent_sieve.c', 'setup/credentials.c', 'setup/git.c',
    'setup/instructions.c', 'setup/launch.c', 'setup/missed.c', 'setup/outline.c', 'setup/path.c', 'setup/plan.c',
    'setup/planner.c', 'setup/scripts.c', 'setup/settings.c', 'setup/show.c', 'setup/signer.c', 'setup/toolchains.c',
    'setup/known_hosts.c', 'setup/ssh.c', 'setup/ssh_config.c',
    embed.process(
      '../manifests/instructions.md', '../manifests/setup-rules.json', '../manifests/templates/system.json',
      '../manifests/toolchains.json',
    ),
    dependencies: [files, http, sealed, session, sqlite, survey],
  ),
  dependencies: [files, http, sealed, session, sqlite, survey],
)
programs += {'sharness.launcher': {'sources': files('session/main.c'), 'dependencies': launcher}}
