test_programs += {'stand-in-role': {'sources': files('stand_in_role.c'), 'dependencies': role}}
unit_tests += {'platform-stencil': {'sources': files('stencil.c') + stencil_sources, 'dependencies': [launcher, policy]}}
