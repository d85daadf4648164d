library_sources += files('directory.c', 'names.c', 'remoting.c',
  'channel/channel.c', 'channel/guard.c', 'channel/receiver.c', 'channel/sender.c',
  'crypto/aead_openssl.c', 'crypto/derive.c',
  'endpoint/association.c', 'endpoint/conduit.c', 'endpoint/endpoint.c', 'endpoint/routing.c', 'endpoint/tracing.c',
  'handshake/answerer.c', 'handshake/caller.c', 'handshake/handshake.c', 'handshake/roster.c',
  'wire/control.c', 'wire/pack.c', 'wire/packet.c', 'wire/unpack.c')
library_sources += files('crypto/exchange.c', 'handshake/courier.c', 'handshake/fates.c', 'handshake/keyring.c',
  'handshake/search.c', 'handshake/states.c')
library_sources += files('channel/congestion.c', 'channel/sounder.c', 'endpoint/diagnosis.c',
  'endpoint/holdup.c', 'endpoint/loading.c', 'endpoint/patrol.c', 'handshake/inquest.c')
library_dependencies += libcrypto

if host_machine.cpu_family() == 'x86_64'
  library_sources += files('crypto/aead_ipsec_mb.c')
  library_dependencies += cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h')
  library_arguments += '-DBRANT_HAVE_IPSEC_MB'
endif
install_subdir('include/brant', install_dir: get_option('includedir'))
