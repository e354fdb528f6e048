role = declare_dependency(
  link_with: static_library(
    'role', 'approvals.c', 'audit.c', 'health.c', 'keeper.c', 'questions.c', 'reach.c',
    'role.c', 'role_amend.c', 'role_filter.c', 'routes.c', 'service.c', 'state.c', 'signed_line.c',
    dependencies: [http, session, threads],
  ),
  dependencies: [http, session, threads],
)
