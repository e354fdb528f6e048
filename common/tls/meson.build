tls = declare_dependency(
  link_with: static_library('tls', 'certificate.c', 'identity.c', 'mutual.c', dependencies: [policy, openssl]),
  dependencies: [policy, openssl],
)
