audit_log = declare_dependency(
  link_with: static_library('audit-log', 'chain.c', 'key.c', 'log.c', 'summary.c', 'verify.c', dependencies: [launcher, policy]),
  dependencies: [launcher, policy],
)
