unit_tests += {
  'kms-unwrap': {'sources': files('unwrap.c'), 'dependencies': kms},
  'kms-sealed': {
    'sources': [files('sealed.c'), embed.process('../../data/sealed-vectors.json')],
    'dependencies': kms,
  },
}
fuzzers += {
  'sealed_k1': {'sources': files('../../fuzz/sealed_k1.c'), 'dependencies': sealed},
  'sealed_m1': {'sources': files('../../fuzz/sealed_m1.c'), 'dependencies': sealed},
  'sealed_letter': {'sources': files('../../fuzz/sealed_letter.c'), 'dependencies': kms},
}
