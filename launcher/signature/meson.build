signature = declare_dependency(
  link_with: static_library('signature', 'signature.c', dependencies: [launcher, sealed]),
  dependencies: [launcher, sealed],
)
