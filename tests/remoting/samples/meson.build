# The reader of the samples, with the copies that it finds in the build folder.
samples = files('sample.c')
foreach name : ['client', 'control', 'data', 'keys', 'membership', 'messages', 'push', 'streams',
  'tcp', 'tiers']
  samples += import('fs').copyfile(name + '.hex')
endforeach

# It has one thread.
if get_option('b_sanitize') != 'thread'
  test('remoting_samples',
    executable('test_remoting_samples', 'control.c', 'data.c', 'membership.c', 'messages.c',
      'tcp.c', samples, link_args: '-Wl,--wrap=arc4random_buf',
      override_options: quickly, link_with: test_support, dependencies: [brant_internal, cunit]))
endif
