# Vectorscan or Hyperscan. Only the build tool links its compiler; the programs link the far smaller runtime.
# A compiled database suits one exact version, so the runtime is linked in: a shared one could be upgraded under it.
hyperscan = dependency('libhs')
hyperscan_folder = hyperscan.get_variable('libdir')
hyperscan_library = compiler.find_library('hs_runtime', dirs: hyperscan_folder, static: true, required: false)
if not hyperscan_library.found()
  warning('There is no libhs_runtime.a, so rebuild SHarness whenever Vectorscan or Hyperscan is upgraded.')
  hyperscan_library = compiler.find_library('hs_runtime', dirs: hyperscan_folder)
endif
hyperscan_runtime = [hyperscan.partial_dependency(compile_args: true, includes: true), hyperscan_library]

builtin_rules = custom_target(
  output: 'builtin_rules.c',
  input: ['rules/first.txt', 'rules/formats.txt', 'rules/names.txt', 'rules/contexts.txt'],
  command: [executable('compile_rules', 'compile_rules.c', dependencies: [base, hyperscan, pcre2]), '@INPUT@'],
  capture: true,
)

filter = declare_dependency(
  link_with: static_library(
    'filter', 'assignment.c', 'base64.c', 'blocks.c', 'escapes.c', 'filter.c', 'known.c', 'learn.c', 'match.c', 'name.c',
    'overlaps.c', 'private_key.c', 'stream.c', 'table.c', 'unescape.c', 'unfinished.c', 'value.c', builtin_rules,
    dependencies: [manifest, hyperscan_runtime],
  ),
  dependencies: manifest,
)
