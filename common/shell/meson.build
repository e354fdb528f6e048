shell = declare_dependency(
  link_with: static_library(
    'shell', 'queue.c',
    dependencies: io,
  ),
  dependencies: io,
)
