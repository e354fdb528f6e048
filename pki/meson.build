pki = declare_dependency(
  link_with: static_library('pki', 'folder.c', 'renewal.c', 'retired.c', dependencies: tls),
  dependencies: tls,
)
programs += {
  'sharness-check-edges': {
    'sources': files('check_edges.c', 'checks.c', 'findings.c', 'probe.c', 'trial.c'),
    'dependencies': http,
  },
}
