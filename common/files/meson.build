files = declare_dependency(
  link_with: static_library(
    'files', 'beneath.c', 'content.c', 'gate.c', 'gate_rules.c', 'own.c', 'walk.c',
    dependencies: filter,
  ),
  dependencies: filter,
)
