/* What another node may say to a registry, and the paths of its publications. */
#include <errno.h>

#include "remoting/cluster/topics/sync.h"
#include "tests/fuzz/fuzz.h"

static void read_path(struct fuzz_input piece)
{
	char text[sizeof(TOPICS_ROOT) + UINT8_MAX] = TOPICS_ROOT;
	size_t size = (char *)mempcpy(text + strlen(TOPICS_ROOT), piece.data, piece.size) - text;
	struct topic_address address;
	const char *group;
	struct path path;

	if (!path_parse(text, size, &path) || !path.is_topical ||
	    !topic_path_read(text, size, &address))
		return;
	FUZZ_CHECK(address.name + address.name_size + address.groups_size == text + size);
	while (topic_address_next_group(&address, &group, &size))
		FUZZ_CHECK(topic_check_name(group, size) == 0);
}

static void take_delta(struct topic_sync *sync, struct topic_peer *peer, const uint8_t *delta,
		       size_t size)
{
	uint64_t known = sync->registry->known_count, heard = peer->heard;
	uint8_t status[TOPIC_HEAD_BYTES];
	int rc = sync_take_delta(sync, peer, delta, size, status);

	FUZZ_CHECK(rc == 0 || (rc == -EBADMSG && sync->registry->known_count == known &&
			       peer->heard == heard));
}

static void take_piece(struct topic_sync *sync, unsigned choice, struct fuzz_input piece)
{
	struct topic_peer *peer = sync_find(sync, 1 + choice % 2);
	uint8_t delta[TOPIC_DELTA_MAX_BYTES];

	switch (choice / 2 % 4) {
	case 0:
		take_delta(sync, peer, piece.data, piece.size);
		break;
	case 1: /* Records behind a true head. */
		topic_head_write(delta, &(struct topic_head){ 1 + choice / 16, 0, peer->heard + 1,
							      choice & 8 });
		memcpy(delta + TOPIC_HEAD_BYTES, piece.data, piece.size);
		take_delta(sync, peer, delta, TOPIC_HEAD_BYTES + piece.size);
		break;
	case 2:
		sync_write_delta(sync, peer, 0, delta);
		sync_take_status(sync, peer, piece.data, piece.size);
		FUZZ_CHECK(peer->taken <= sync->registry->version);
		break;
	default:
		read_path(piece);
	}
	sync_tidy(sync);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct topic_registry registry;
	static struct topic_sync sync;
	static struct budget budget;
	struct fuzz_input input = { data, size };
	struct topic_key key;

	if (!registry.bulletins) {
		budget_open(&budget, MIB(256));
		FUZZ_CHECK(registry_open(&registry, &budget) == 0);
		topic_key_make(&key, TOPIC_KIND_TOPIC, "a", 1);
		FUZZ_CHECK(registry_join(&registry, &key, 0, 1) == 0);
	}
	sync_open(&sync, &registry);
	sync_add(&sync, 1);
	sync_add(&sync, 2);
	while (input.size) {
		unsigned choice = fuzz_number(&input, 1);

		take_piece(&sync, choice, fuzz_take(&input, fuzz_number(&input, 1)));
	}
	sync_remove_all(&sync);
	while (sync_tidy(&sync))
		;
	FUZZ_CHECK(registry.known_count == 1 && registry.subscription_count == 1);
	return 0;
}
