unit_tests += {
  'common-base': {'sources': files('base.c'), 'dependencies': base},
  'common-claims': {'sources': files('claims.c'), 'dependencies': tls},
  'common-message': {'sources': files('message.c'), 'dependencies': http},
  'common-view': {'sources': files('view.c'), 'dependencies': confine},
}
fuzzers += {'http_message': {'sources': files('../../fuzz/http_message.c'), 'dependencies': http}}
