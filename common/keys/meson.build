keys = declare_dependency(link_with: static_library('keys', 'keys.c', 'unwrap.c', dependencies: role), dependencies: role)

# sgit's sealed format, for kms and the command line.
sealed = declare_dependency(
  link_with: static_library(
    'sealed', 'base64.c', 'envelope.c', 'letter.c', 'party.c', 'party_file.c', 'pasted.c', dependencies: tls,
  ),
  dependencies: tls,
)
