session_state = declare_dependency(
  link_with: static_library('session-state', 'state.c', dependencies: [launcher, http]),
  dependencies: [launcher, http],
)
foreground = declare_dependency(
  link_with: static_library(
    'foreground', 'foreground.c', 'init.c', 'terminal.c', dependencies: [launcher, confine, libevent],
  ),
  dependencies: [launcher, confine, libevent],
)
programs += {
  'sharness.launcher': {
    'sources': files(
      'admit.c', 'app.c', 'claude.c', 'daemons.c', 'loader.c', 'main.c', 'roles.c', 'secrets.c', 'session.c',
    ),
    'dependencies': [audit_log, foreground, session_state, shell, signature, trust, workspace],
  },
}
