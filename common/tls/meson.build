tls = declare_dependency(
  link_with: static_library(
    'tls', 'certificate.c', 'certificate_issue.c', 'identity.c', 'identity_files.c', 'identity_issue.c', 'identity_parts.c', 'mutual.c', 'overlap.c',
    'resumption.c',
    dependencies: [manifest, openssl],
  ),
  dependencies: [manifest, openssl],
)
