shell = declare_dependency(
  link_with: static_library('shell', 'ports.c', 'queue.c', dependencies: [policy, libevent]),
  dependencies: [policy, libevent],
)
