keys = declare_dependency(
  link_with: static_library(
    'keys', 'keys.c', 'unwrap.c',
    dependencies: role,
  ),
  dependencies: role,
)
