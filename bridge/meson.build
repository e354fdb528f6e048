programs += {
  'sharness.bridge': {'sources': files('carrier.c', 'main.c', 'shell_pool.c', 'signer.c'), 'dependencies': [role, shell]},
}
