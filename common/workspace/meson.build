workspace = declare_dependency(
  link_with: static_library('workspace', 'rules.c', 'workspace.c', dependencies: [confine, libevent]),
  dependencies: [confine, libevent],
)
