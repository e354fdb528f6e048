launcher = declare_dependency(
  link_with: static_library(
    'launcher', 'audit/chain.c', 'audit/key.c', 'audit/log.c', 'audit/summary.c', 'audit/tail.c', 'audit/verify.c',
    'foreground/foreground.c', 'foreground/init.c', 'foreground/terminal.c', 'panel/cards.c', 'panel/inbox.c',
    'panel/keys.c', 'panel/modes.c', 'panel/layout.c', 'panel/panel.c', 'panel/screen.c', 'rules/amend.c',
    'rules/control_socket.c', 'rules/guests.c', 'rules/keep.c', 'rules/listening.c', 'rules/ports.c', 'rules/views.c',
    'session/admit.c', 'session/app.c', 'session/claude.c', 'session/daemons.c', 'session/folders.c',
    'session/homes.c', 'session/loader.c', 'session/messages.c', 'session/needs.c', 'session/roles.c', 'session/secrets.c',
    'session/session.c', 'session/state.c', 'trust/kept.c', 'trust/signature.c', 'trust/trust.c',
    'setup/launch.c', 'setup/toolchains.c',
    embed.process('../manifests/instructions.md', '../manifests/toolchains.json'),
    dependencies: [files, http, sealed, session],
  ),
  dependencies: [files, http, sealed, session],
)
programs += {'sharness.launcher': {'sources': files('session/main.c'), 'dependencies': launcher}}
