project('brant', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'optimization=2', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DBRANT_VERSION_TEXT="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  # Vectorised copies of a 16-byte ref stall on the two 8-byte stores that made it.
  '-fno-tree-slp-vectorize',
  language: 'c')

public_include = include_directories('dataplane/include', 'actors/include', 'remoting/include',
  'mgmt/include')
root_include = include_directories('.')

threads = dependency('threads')
jansson = dependency('jansson')
libcrypto = dependency('libcrypto')

# Each layer adds its sources and what they link to.
library_sources = []
library_dependencies = [threads, cc.find_library('m')]
# Layers that need flags of their own add a static library instead.
library_parts = []
# Lanes and packets are bytes that are read as several types.
library_arguments = ['-fno-strict-aliasing', '-fno-semantic-interposition', '-Wno-psabi']

subdir('dataplane')
subdir('actors')
subdir('remoting')
subdir('remoting/cluster')
subdir('mgmt/config')
subdir('mgmt/control')
subdir('mgmt/node')
subdir('mgmt/membership')
subdir('mgmt/cluster')
subdir('mgmt/canvass')
subdir('mgmt/bench')
subdir('mgmt/placement')
subdir('mgmt/client')
subdir('mgmt/discovery')
subdir('mgmt/store')
subdir('mgmt/sim')

library_objects = static_library('brant-internal', library_sources,
  c_args: library_arguments,
  include_directories: [root_include, public_include],
  dependencies: library_dependencies,
  link_whole: library_parts,
  gnu_symbol_visibility: 'hidden',
  pic: true)

libbrant = shared_library('brant',
  link_whole: library_objects,
  dependencies: library_dependencies,
  # Threads of liburcu and DPDK never end, and call into it, so it must never be unloaded.
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions',
    '-Wl,--version-script=' + meson.project_source_root() / 'mgmt/node/exports.map'],
  version: meson.project_version(),
  install: true)

# What a user's program gets; and what tests get, which is everything.
brant = declare_dependency(link_with: libbrant, include_directories: public_include,
  dependencies: threads)
brant_internal = declare_dependency(link_with: library_objects,
  compile_args: library_arguments,
  include_directories: [root_include, public_include],
  dependencies: library_dependencies)

subdir('remoting/edge')
subdir('mgmt')
subdir('mgmt/packaging')

if not get_option('product_only')
  add_languages('cpp', native: false)
  subdir('bench')
  subdir('docs/examples')
  subdir('tests')
endif
