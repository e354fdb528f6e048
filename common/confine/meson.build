syscall_rules = executable(
  'syscall-rules', 'syscall_rules.c', include_directories: includes, dependencies: dependency('libseccomp'),
  override_options: ['b_sanitize=none'],
)
syscall_filters = custom_target(output: 'syscall_filters.c', command: syscall_rules, capture: true)

confine = declare_dependency(
  link_with: static_library(
    'confine', 'account.c', 'account_owner.c', 'caps.c', 'caps_enter.c', 'caps_tree.c', 'divert.c', 'home.c',
    'landlock.c', 'landlock_rules.c', 'mounts.c', 'mounts_clone.c', 'pivot.c', 'reader.c', 'root.c', 'sandbox.c', 'sandbox_view.c', 'view.c',
    'view_grants.c', syscall_filters, dependencies: manifest,
  ),
  dependencies: manifest,
)
