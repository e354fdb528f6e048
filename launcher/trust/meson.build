trust = declare_dependency(
  link_with: static_library('trust', 'kept.c', 'trust.c', dependencies: [launcher, policy]),
  dependencies: [launcher, policy],
)
