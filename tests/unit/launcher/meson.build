unit_tests += {
  'audit-chain': {'sources': files('test_chain.c'), 'dependencies': audit_log},
  'manifest-changes': {'sources': files('test_changes.c'), 'dependencies': manifest_tools},
}
fuzzers += {'audit-log': {'sources': files('../../fuzz/audit_log.c'), 'dependencies': audit_log}}
