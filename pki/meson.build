pki = declare_dependency(
  link_with: static_library('pki', 'folder.c', dependencies: tls),
  include_directories: include_directories('..'),
  dependencies: tls,
)
programs += {
  'sharness-check-edges': {
    'sources': files('check_edges.c', 'checks.c', 'findings.c', 'probe.c', 'stage.c'),
    'dependencies': http,
  },
}
