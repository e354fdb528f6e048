session = declare_dependency(
  link_with: static_library(
    'session', 'carriers.c', 'guest.c', 'info.c', 'visit.c', 'workspace.c',
    dependencies: [confine, io],
  ),
  dependencies: [confine, io],
)
