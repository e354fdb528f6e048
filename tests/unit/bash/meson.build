unit_tests += {'bash-admission': {'sources': files('test_admission.c'), 'dependencies': bash_role}}
fuzzers += {
  'shell_frames': {'sources': files('../../fuzz/shell_frames.c'), 'dependencies': bash_role},
  'mcp_json': {'sources': [files('../../fuzz/mcp_json.c'), client_json_sources], 'dependencies': bash_role},
}
test_programs += {
  'side-door': {'sources': files('../../support/side_door.c'), 'override_options': ['b_sanitize=none']},
}
