test('data_types', executable('test_data_types', 'format.c', 'laws.c', 'replicas.c', 'stories.c',
  link_args: ['-Wl,--wrap=malloc,--wrap=reallocarray'],
  link_with: test_support, dependencies: [brant_internal, cunit]), timeout: 120)
