programs += {'sharness.bridge': {'sources': files('main.c'), 'dependencies': role}}
