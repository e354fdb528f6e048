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
