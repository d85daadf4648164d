library_sources += files('agent.c', 'balance.c', 'book.c', 'coordinator.c', 'desk.c', 'gauges.c', 'policy.c',
  'survey.c', 'wards.c', 'wishes.c')
library_sources += files('singleton.c')
