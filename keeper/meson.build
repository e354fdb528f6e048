programs += {'sharness.keeper': {'sources': files('keeper.c', 'main.c', 'notify.c'), 'dependencies': role}}
