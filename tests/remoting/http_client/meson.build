# It has the library's objects, since the shared one would bring a second libbrant.
test('fetch', executable('test_fetch', 'scene.c', 'test_bodies.c', 'test_pool.c', 'test_requests.c',
  objects: libbrant_http_client.extract_all_objects(recursive: false),
  c_args: '-DORIGIN_PY="@0@"'.format(meson.current_source_dir() / 'origin.py'),
  link_args: '-Wl,--export-dynamic-symbol=getaddrinfo',
  override_options: quickly, link_with: test_support,
  dependencies: [brant_internal, cunit, dependency('libcurl'), dependency('dl')]), timeout: 120)
