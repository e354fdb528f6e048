policy_library = shared_library(
  'sharness-policy', 'library.c', dependencies: policy, link_args: '-Wl,--exclude-libs,ALL', version: '0.1.0',
  override_options: get_option('b_sanitize') == 'none' ? [] : ['b_lundef=false'], install: true,
)
install_headers('sharness/policy.h', subdir: 'sharness')
# Named by hand, so that a user needs none of the library's own build dependencies.
import('pkgconfig').generate(
  name: 'sharness-policy', description: 'Reads, hashes and composes SHarness policies',
  libraries: ['-L${libdir}', '-lsharness-policy'],
)
policy_library_user = declare_dependency(link_with: policy_library, include_directories: include_directories('.'))
