test_programs += {'stand-in-role': {'sources': files('stand_in_role.c'), 'dependencies': role}}
