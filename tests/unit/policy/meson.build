unit_tests += {'policy': {'sources': files('policy.c'), 'dependencies': policy}}
fuzzers += {
  'policy': {'sources': files('../../fuzz/policy.c'), 'dependencies': policy},
  'manifest': {'sources': files('../../fuzz/manifest.c'), 'dependencies': policy},
}
test_programs += {'outside-program': {'sources': files('../../support/outside_program.c'), 'dependencies': policy_library_user}}
