io = declare_dependency(
  link_with: static_library(
    'io', 'acceptor.c', 'lines.c', 'names.c', 'outlet.c', 'output.c', 'resolver.c', 'socket.c', 'socket_address.c', 'socket_caller.c',
    'socket_discard.c',
    dependencies: [base, libevent],
  ),
  dependencies: [base, libevent],
)
