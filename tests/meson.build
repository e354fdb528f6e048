cmocka = dependency('cmocka')

# Each folder adds rows of name: {'sources': ..., 'dependencies': ...}.
unit_tests = {}
fuzzers = {}
test_programs = {} # helpers of the end-to-end tests, built as tests/NAME
foreach folder : ['common', 'policy', 'kms', 'net', 'fs', 'bash', 'llm', 'launcher', 'platform']
  subdir('unit' / folder)
endforeach
foreach name, settings : unit_tests
  test(name, executable('test-' + name, settings['sources'], dependencies: [cmocka, settings['dependencies']]))
endforeach
foreach name, settings : test_programs
  executable(name, kwargs: settings)
endforeach
foreach name, settings : fuzzers
  if get_option('fuzz')
    executable('fuzz-' + name, kwargs: settings, link_args: '-fsanitize=fuzzer')
  else
    replay = executable(
      'replay-' + name, settings['sources'], 'fuzz/replay.c', dependencies: [base, settings['dependencies']],
      c_args: '-Wno-missing-prototypes',
    )
    test('corpus-' + name, replay, args: meson.current_source_dir() / 'fuzz/corpus' / name)
  endif
endforeach
