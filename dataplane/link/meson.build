library_sources += files('cpus.c', 'frame.c', 'link.c', 'neighbours.c', 'pci.c', 'udp.c')
library_sources += files('tap.c', 'telemetry_folder.c')

# DPDK's compile flags stay in this part. Its drivers are plug-ins, which the EAL loads.
dpdk = dependency('libdpdk', include_type: 'system')
library_parts += static_library('brant-dpdk',
  'device.c', 'eal.c', 'memif.c', 'memif_options.c', 'port.c', 'port_queue.c',
  'port_upkeep.c', 'statistics.c', 'steering.c', 'telemetry.c',
  c_args: library_arguments + ['-DRTE_USE_C11_MEM_MODEL', '-DALLOW_EXPERIMENTAL_API'],
  include_directories: [root_include, public_include],
  dependencies: dpdk.partial_dependency(compile_args: true, includes: true),
  gnu_symbol_visibility: 'hidden',
  pic: true)
library_dependencies += dpdk.partial_dependency(link_args: true, links: true)

library_sources += files('tcp/connection.c', 'tcp/framing.c', 'tcp/link.c', 'tcp/receive.c',
  'tcp/send.c')
library_dependencies += dependency('libcrypto')
