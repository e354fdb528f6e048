workspace = declare_dependency(
  link_with: static_library(
    'workspace', 'added.c', 'caches.c', 'covers.c', 'disk.c', 'enclosure.c', 'homes.c', 'learner.c', 'mounter.c', 'mounts.c',
    'notice.c', 'orders.c', 'overlay.c', 'record.c', 'stage.c', 'stage_compare.c', 'store.c', 'watcher.c',
    'git/allowed.c', 'git/ignore.c', 'git/index.c', 'git/locate.c', 'git/lock.c', 'git/objects.c', 'git/refs.c',
    'git/program.c', 'git/run.c', 'git/settings.c',
    'sync/flow.c', 'sync/flow_config.c', 'sync/flow_hidden.c', 'sync/flow_index.c', 'sync/flow_refs.c', 'sync/holds.c',
    'sync/in_place.c', 'sync/news.c', 'sync/originals.c', 'sync/own.c', 'sync/recovery.c', 'sync/repositories.c',
    'sync/round.c', 'sync/strays.c', 'sync/syncer.c', 'sync/tell.c',
    'undo/collect.c', 'undo/inventory.c', 'undo/listing.c', 'undo/notes.c', 'undo/persons.c', 'undo/record.c',
    'undo/revert.c', 'undo/revert_git.c', 'undo/snapshot.c', 'undo/summary.c', 'undo/view.c',
    dependencies: [session, survey],
  ),
  dependencies: [session, survey],
)
programs += {'sharness.workspace': {'sources': files('main.c'), 'dependencies': workspace}}
