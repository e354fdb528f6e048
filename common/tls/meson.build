tls = declare_dependency(
  link_with: static_library(
    'tls', 'certificate.c', 'identity.c', 'mutual.c',
    dependencies: [manifest, openssl],
  ),
  dependencies: [manifest, openssl],
)
