programs += {
  'sharness.bridge': {'sources': files('carrier.c', 'main.c', 'shell_pool.c'), 'dependencies': [role, shell]},
}
