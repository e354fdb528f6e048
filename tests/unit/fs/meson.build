unit_tests += {
  'fs-git': {'sources': files('git.c'), 'dependencies': workspace},
  'fs-rules': {'sources': files('rules.c'), 'dependencies': fs_role},
}
fuzzers += {
  'file_path': {'sources': files('../../fuzz/file_path.c'), 'dependencies': fs_role},
  'git_config': {'sources': files('../../fuzz/git_config.c'), 'dependencies': workspace},
  'git_index': {'sources': files('../../fuzz/git_index.c'), 'dependencies': workspace},
}
