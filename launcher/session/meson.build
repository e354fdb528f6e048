session_state = declare_dependency(
  link_with: static_library('session-state', 'state.c', dependencies: [launcher, http]),
  dependencies: [launcher, http],
)
