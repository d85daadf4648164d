# For brantctl alone. It reads DPDK's plug-ins as files, and takes only their folder from DPDK.
doctor = static_library('brant-doctor',
  'account.c', 'cpus.c', 'doctor.c', 'drivers.c', 'exam.c', 'files.c', 'limits.c', 'machine.c',
  'memory.c', 'nic.c',
  c_args: '-DDPDK_PLUGIN_FOLDER=' + cc.get_define('RTE_EAL_PMD_PATH',
    prefix: '#include <rte_config.h>', dependencies: dpdk),
  include_directories: [root_include, public_include],
  dependencies: jansson)
