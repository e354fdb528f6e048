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
