#include "remoting/cluster/data/types/treap.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct treap_node *treap_node_create(struct crdt_record *record, uint64_t priority)
{
	struct treap_node *node = malloc(sizeof(*node));

	if (node)
		*node = (struct treap_node){ 1, .priority = priority,
					     .record = crdt_record_hold(record) };
	return node;
}

struct treap_node *treap_hold(struct treap_node *root)
{
	if (root)
		atomic_fetch_add_explicit(&root->references, 1, memory_order_relaxed);
	return root;
}

void treap_release(struct treap_node *root)
{
	while (root && reference_drop(&root->references)) {
		struct treap_node *right = root->children[1];

		treap_release(root->children[0]);
		crdt_record_release(root->record);
		free(root);
		root = right;
	}
}

static int compare_names(const struct treap_key *key, brant_bytes name)
{
	size_t offset = 0;

	while (offset < key->name.size && offset < name.size) {
		brant_bytes ours = name_segment(key->name, offset);
		brant_bytes theirs = name_segment(name, offset);
		int order = memcmp(ours.data, theirs.data, MIN(ours.size, theirs.size));

		if (order || ours.size != theirs.size)
			return order ? order : COMPARE(ours.size, theirs.size);
		offset += SEGMENT_HEADER_BYTES + ours.size;
	}
	return key->is_past_name ? 1 : COMPARE(key->name.size, name.size);
}

static inline int compare(const struct treap *treap, const struct treap_key *key,
			  const struct treap_node *node)
{
	int order = treap->is_by_name ? compare_names(key, entry_name(node->record)) : 0;
	struct crdt_dot dot = dot_of(node->record);

	if (order)
		return order;
	if (key->dot.node != dot.node)
		return key->dot.node > dot.node ? 1 : -1;
	return COMPARE(key->dot.sequence, dot.sequence);
}

static struct treap_key key_of(const struct treap *treap, const struct crdt_record *record)
{
	return (struct treap_key){ treap->is_by_name ? entry_name(record) : (brant_bytes){ 0 },
				   .dot = dot_of(record) };
}

/** Go down one side of @p node, which is then the nearest known on the other. */
static inline struct treap_node **pass(struct treap_node *node, bool is_rightward,
				       struct treap_sides *sides)
{
	if (is_rightward)
		sides->before = node->record;
	else
		sides->after = node->record;
	return &node->children[is_rightward];
}

struct treap_sides treap_seek(const struct treap *treap, const struct treap_key *key)
{
	struct treap_sides sides = { 0 };

	for (struct treap_node *node = treap->root; node;)
		node = *pass(node, compare(treap, key, node) > 0, &sides);
	return sides;
}

static int each(const struct treap *treap, const struct treap_node *node,
		const struct treap_key *from, int (*visit)(struct crdt_record *, void *),
		void *argument)
{
	for (; node; node = node->children[1]) {
		int rc;

		if (from && compare(treap, from, node) > 0)
			continue;
		rc = each(treap, node->children[0], from, visit, argument);
		if (rc || (rc = visit(node->record, argument)))
			return rc;
		from = NULL;
	}
	return 0;
}

int treap_each(const struct treap *treap, const struct treap_key *from,
	       int (*visit)(struct crdt_record *record, void *argument), void *argument)
{
	return each(treap, treap->root, from, visit, argument);
}

static void add_record(struct treap_sums *sums, const struct crdt_record *record)
{
	sums->count++;
	sums->dots_hash += XXH3_64bits(record->bytes, DOT_BYTES);
	sums->contents_hash += record->hash;
}

static void add_subtree(struct treap_sums *sums, struct treap_node *node)
{
	if (!node)
		return;
	if (!node->count) {
		struct treap_sums own = { 0 };

		add_subtree(&own, node->children[0]);
		add_record(&own, node->record);
		add_subtree(&own, node->children[1]);
		node->count = own.count;
		node->dots_hash = own.dots_hash;
		node->contents_hash = own.contents_hash;
	}
	sums->count += node->count;
	sums->dots_hash += node->dots_hash;
	sums->contents_hash += node->contents_hash;
}

struct treap_sums treap_sum_before(const struct treap *treap, const struct treap_key *key,
				   bool is_inclusive)
{
	struct treap_sums sums = { 0 };

	for (struct treap_node *node = treap->root; node;) {
		int order = compare(treap, key, node);
		bool is_before = order > 0 || (order == 0 && is_inclusive);

		if (is_before) {
			add_subtree(&sums, node->children[0]);
			add_record(&sums, node->record);
		}
		node = node->children[is_before];
	}
	return sums;
}

struct crdt_record *treap_at_rank(const struct treap *treap, size_t rank)
{
	for (struct treap_node *node = treap->root; node;) {
		struct treap_sums left = { 0 };

		add_subtree(&left, node->children[0]);
		if (rank == left.count)
			return node->record;
		node = node->children[rank > left.count];
		rank -= rank > left.count ? left.count + 1 : 0;
	}
	return NULL;
}

bool treap_holds_alone(const struct treap *treap, const struct crdt_record *record)
{
	struct treap_node *node = treap->root;

	while (node && references_are(&node->references, 1)) {
		struct treap_key key;

		node->count = 0;
		if (node->record == record)
			return true;
		key = key_of(treap, record);
		node = node->children[compare(treap, &key, node) > 0];
	}
	return false;
}

static bool unshare(struct treap_node **link)
{
	struct treap_node *shared = *link;
	struct treap_node *copy = treap_node_create(shared->record, shared->priority);

	if (!copy)
		return false;
	copy->children[0] = treap_hold(shared->children[0]);
	copy->children[1] = treap_hold(shared->children[1]);
	*link = copy;
	treap_release(shared);
	return true;
}

/** Make the node at @p link private, as its parent must already be. */
static inline bool own(struct treap_node **link)
{
	if (!references_are(&(*link)->references, 1))
		return unshare(link);
	(*link)->count = 0;
	return true;
}

bool treap_insert(struct treap *treap, struct treap_node *node, struct treap_sides *sides)
{
	struct treap_key key = key_of(treap, node->record);
	struct treap_node **ends[2] = { &node->children[0], &node->children[1] };
	struct treap_node **link = &treap->root;
	struct treap_node **place = NULL;

	*sides = (struct treap_sides){ 0 };
	while (*link) {
		if (!own(link))
			return false;
		if (!place && (*link)->priority < node->priority)
			place = link;
		link = pass(*link, compare(treap, &key, *link) > 0, sides);
	}
	place = place ? place : link;
	for (struct treap_node *rest = *place; rest;) {
		bool is_after = compare(treap, &key, rest) < 0;

		*ends[is_after] = rest;
		ends[is_after] = &rest->children[!is_after];
		rest = *ends[is_after];
	}
	*ends[0] = *ends[1] = NULL;
	node->count = 0;
	*place = node;
	return true;
}

static struct treap_node **own_path(struct treap *treap, const struct crdt_record *record,
				    struct treap_sides *sides)
{
	struct treap_key key = key_of(treap, record);
	struct treap_node **link = &treap->root;

	*sides = (struct treap_sides){ 0 };
	while (*link && own(link)) {
		if ((*link)->record == record)
			return link;
		link = pass(*link, compare(treap, &key, *link) > 0, sides);
	}
	return NULL;
}

static bool own_spine(struct treap_node **link, bool is_rightward, struct treap_sides *sides)
{
	for (; *link; link = pass(*link, is_rightward, sides))
		if (!own(link))
			return false;
	return true;
}

struct treap_node *treap_remove(struct treap *treap, const struct crdt_record *record,
				struct treap_sides *sides)
{
	struct treap_node **link = own_path(treap, record, sides);
	struct treap_node *node = link ? *link : NULL;
	struct treap_node **halves = node ? node->children : NULL;

	if (!node || !own_spine(&halves[0], true, sides) || !own_spine(&halves[1], false, sides))
		return NULL;
	while (halves[0] && halves[1]) {
		bool higher = halves[1]->priority > halves[0]->priority;

		*link = halves[higher];
		link = &halves[higher]->children[!higher];
		halves[higher] = *link;
	}
	*link = halves[0] ? halves[0] : halves[1];
	halves[0] = halves[1] = NULL;
	return node;
}

struct treap_node *treap_claim(struct treap *treap, const struct crdt_record *record)
{
	struct treap_sides sides;
	struct treap_node **link = own_path(treap, record, &sides);

	return link ? *link : NULL;
}
