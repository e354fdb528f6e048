llm_properties = declare_dependency(
  link_with: static_library('llm-properties', 'properties.c', dependencies: llm), dependencies: llm,
)
unit_tests += {
  'filter': {'sources': files('filter.c'), 'dependencies': [llm_properties, hyperscan_runtime]},
  'llm-request': {'sources': files('request.c'), 'dependencies': llm_properties},
}
foreach name : ['llm_reply', 'llm_request', 'scanner']
  fuzzers += {name: {'sources': files('../../fuzz' / name + '.c'), 'dependencies': llm_properties}}
endforeach
test_programs += {'scanner-speed': {'sources': files('../../bench/scanner_speed.c'), 'dependencies': filter}}
