cmocka = dependency('cmocka')
test_manifests = declare_dependency(
  link_with: static_library('test-manifests', 'support/manifests.c', dependencies: manifest), dependencies: manifest,
)
llm_properties = declare_dependency(
  link_with: static_library('llm-properties', 'support/llm_properties.c', dependencies: [llm, test_manifests]),
  dependencies: [llm, test_manifests],
)
test_data = declare_dependency(sources: embed.process('data/every-key.json', 'data/sealed-vectors.json'))

# unit/ mirrors the source. Each row is a file there, and what it links.
unit_tests = {
  'bash/server/admission': bash,
  'cli/manifest/changes': cli,
  'cli/manifest/describe': [cli, test_data],
  'cli/stencil/stencil': cli,
  'common/base/base': io,
  'common/confine/reader': confine,
  'common/confine/syscalls': confine,
  'common/confine/view': confine,
  'common/filter/filter': [llm_properties, hyperscan_runtime],
  'common/filter/known': [filter, hyperscan_runtime],
  'common/http/message': http,
  'common/json/outline': json,
  'common/manifest/hosts': manifest,
  'common/manifest/manifest': test_data,
  'common/manifest/paths': fs,
  'common/manifest/url': manifest,
  'common/policy/policy': policy,
  'common/sealed/sealed': [kms, test_data],
  'common/survey/git': survey,
  'common/tls/mutual': tls,
  'common/tls/resumption': tls,
  'common/upstream/address': upstream,
  'fs/edit': fs,
  'kms/renewal': kms,
  'kms/verdict': kms,
  'launcher/audit/chain': launcher,
  'launcher/panel/terminal': launcher,
  'llm/dialects': llm_properties,
  'llm/request': llm_properties,
  'net/effect': net,
  'net/protocols': net,
  'net/scrub': net,
  'net/sieve': [net, hyperscan_runtime],
  'workspace/git/allowed': workspace,
  'workspace/mounter': workspace,
  'workspace/undo/inventory': workspace,
}
foreach path, linked : unit_tests
  name = path.replace('/', '-')
  test(name, executable('test-' + name, 'unit' / path + '.c', dependencies: [cmocka, linked, test_manifests]))
endforeach

fuzzers = {
  'audit_log': launcher,
  'decoder': net,
  'dns_query': [io, meson.get_compiler('c').find_library('resolv')],
  'elf': launcher,
  'file_path': fs,
  'git_allowed': workspace,
  'git_config': survey,
  'git_index': survey,
  'git_push': net,
  'http_message': http,
  'known': llm_properties,
  'manifest': manifest,
  'mcp_json': json,
  'policy': policy,
  'role_log': cli,
  'scanner': llm_properties,
  'scrub': net,
  'sealed_k1': sealed,
  'sealed_letter': kms,
  'sealed_m1': sealed,
  'settings': launcher,
  'shell_frames': bash,
  'sieve': [net, hyperscan_runtime],
  'ssh_agent': session,
  'terminal': launcher,
  'url': [manifest, libcurl],
  'url_path': test_manifests,
}
foreach api : ['bedrock', 'chat', 'gemini', 'messages', 'responses', 'vertex']
  fuzzers += {'llm_' + api: [llm_properties, declare_dependency(compile_args: '-DAPI=API_' + api.to_upper())]}
endforeach
foreach name, linked : fuzzers
  source = 'fuzz' / (name.startswith('llm_') ? 'llm' : name) + '.c'
  if get_option('fuzz')
    executable('fuzz-' + name, source, dependencies: linked, link_args: '-fsanitize=fuzzer')
  else
    replay = executable(
      'replay-' + name, source, 'fuzz/replay.c', dependencies: linked, c_args: '-Wno-missing-prototypes',
    )
    test('corpus-' + name, replay, args: meson.current_source_dir() / 'fuzz/corpus' / name)
  endif
endforeach

# Helpers of the end-to-end tests and the benchmark.
executable('outside-program', 'support/outside_program.c', dependencies: policy_library_user)
shared_module('shifted-clock', 'support/shifted_clock.c', name_prefix: '', override_options: ['b_sanitize=none'])
executable('scanner-speed', 'bench/scanner_speed.c', dependencies: [filter, hyperscan_runtime])
executable('side-door', 'support/side_door.c', override_options: ['b_sanitize=none'])
executable('stand-in-role', 'support/stand_in_role.c', dependencies: role)
# A role looks for its keeper beside itself.
custom_target(
  input: executables['sharness.keeper'], output: 'sharness.keeper', command: ['cp', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
)
executable('without-ipv6', 'support/without_ipv6.c', dependencies: dependency('libseccomp'))
