policy_sources = files('document.c', 'member.c', 'policy.c', 'schema.c')
manifest_sources = files(
  'hosts.c', 'url.c',
  'manifest.c', 'section_app.c', 'section_bash.c', 'section_filter.c', 'section_fs.c', 'section_kms.c',
  'section_llm.c', 'section_net.c',
)
policy = declare_dependency(
  link_with: static_library('policy', policy_sources, manifest_sources, dependencies: [base, jansson, pcre2]),
  dependencies: [base, jansson, pcre2],
)
subdir('library')
