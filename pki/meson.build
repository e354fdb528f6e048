pki = declare_dependency(
  link_with: static_library('pki', 'folder.c', dependencies: tls),
  include_directories: include_directories('..'),
  dependencies: tls,
)
