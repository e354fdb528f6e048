project(
  'sharness', 'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

compiler = meson.get_compiler('c')
flags = ['-D_GNU_SOURCE', '-DSHARNESS_VERSION="@0@"'.format(meson.project_version())]
flags += compiler.get_supported_arguments(
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection', '-mbranch-protection=standard',
  '-ffunction-sections', '-fdata-sections', '-Wshadow', '-Wformat=2', '-Wvla', '-Wmissing-prototypes',
  '-Wno-missing-field-initializers', '-Wno-format-nonliteral',
)
if host_machine.cpu_family() == 'x86'
  # For base/block.h. Hyperscan needs more than this already.
  flags += '-msse2'
endif
if get_option('b_sanitize') != 'none'
  # A finding ends the program. Otherwise GCC also warns about the path that would go on with a null pointer.
  flags += '-fno-sanitize-recover=all'
elif get_option('optimization') != '0'
  flags += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3']
endif
add_project_arguments(flags, language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections', language: 'c')

jansson = dependency('jansson')
libevent = dependency('libevent_core')
openssl = dependency('openssl', version: '>=3.0')
pcre2 = dependency('libpcre2-8')
sodium = dependency('libsodium')
threads = dependency('threads')

# A folder may include only those before it in these two lists; tests/layers checks that.
layers = [
  'base', 'json', 'policy', 'manifest', 'io', 'confine', 'tls', 'http', 'filter', 'files', 'survey', 'shell', 'session',
  'role', 'upstream', 'sealed', 'keys',
]
folders = ['keeper', 'kms', 'net', 'fs', 'llm', 'workspace', 'bash', 'bridge', 'pki', 'launcher', 'cli']

includes = include_directories('common', '.')
foreach layer : layers
  subdir('common' / layer)
endforeach

# Each folder adds its programs here, so that they lie side by side in the build folder as they do once installed.
programs = {}
scripts = {'sharness-demo': files('cli/demo/sharness-demo')}
foreach folder : folders
  subdir(folder)
endforeach
executables = {}
foreach name, settings : programs
  executables += {name: executable(name, kwargs: settings, install: true)}
endforeach
foreach name, source : scripts
  custom_target(
    input: source, output: name, command: ['install', '@INPUT@', '@OUTPUT@'], install: true,
    install_dir: get_option('bindir'),
  )
endforeach

subdir('manifests')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
