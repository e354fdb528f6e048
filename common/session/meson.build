session = declare_dependency(
  link_with: static_library(
    'session', 'carriers.c',
    dependencies: [confine, io],
  ),
  dependencies: [confine, io],
)
