#include "remoting/wire/control.h"

#include "remoting/wire/bytes.h"

#define MAGIC 0x7242 /* "Br" */
#define FIELD_HEAD_BYTES 4
#define FIELD_PADDING 0

enum field_form {
	FORM_NUMBER,
	FORM_BYTES,
	FORM_TEXT,
};

#define FIELD(form, member)                                                                   \
	{                                                                                     \
		form, offsetof(struct control, member), sizeof(((struct control *)0)->member) \
	}

/* By id. The ids are on the wire and never change. */
static const struct field {
	enum field_form form;
	size_t offset;
	size_t size;
} fields[] = {
	[1] = FIELD(FORM_BYTES, nonce),
	[2] = FIELD(FORM_BYTES, cookie),
	[3] = FIELD(FORM_NUMBER, session),
	[4] = FIELD(FORM_TEXT, cluster),
	[5] = FIELD(FORM_TEXT, profile.name),
	[6] = FIELD(FORM_NUMBER, profile.incarnation),
	[7] = FIELD(FORM_NUMBER, profile.lcores),
	[8] = FIELD(FORM_NUMBER, profile.data_address.ip),
	[9] = FIELD(FORM_NUMBER, profile.data_address.port),
	[10] = FIELD(FORM_NUMBER, profile.datagram_max_bytes),
	[11] = FIELD(FORM_NUMBER, profile.message_max_bytes),
	[12] = FIELD(FORM_NUMBER, profile.credit),
	[13] = FIELD(FORM_BYTES, share),
	[14] = FIELD(FORM_NUMBER, is_shut_out),
	[15] = FIELD(FORM_BYTES, subjects),
	[16] = FIELD(FORM_NUMBER, load_plus_one),
	[17] = FIELD(FORM_BYTES, vigils),
};

/* By their numbers on the wire. */
static const verdict refusals[] = { REMOTING_WRONG_VERSION, REMOTING_WRONG_KEY,
				    REMOTING_WRONG_CLUSTER, REMOTING_DUPLICATE_NAME,
				    REMOTING_OTHER_KEY };

_Static_assert(__BYTE_ORDER == __LITTLE_ENDIAN, "numbers are copied as they are, like payloads");
_Static_assert(CONTROL_HEADER_BYTES + offsetof(struct control, subjects) +
			       ARRAY_COUNT(fields) * FIELD_HEAD_BYTES + AEAD_TAG_BYTES <=
		       CONTROL_HELLO_BYTES,
	       "an answer could be longer than a hello");
_Static_assert(sizeof(struct control) + ARRAY_COUNT(fields) * FIELD_HEAD_BYTES <=
		       CONTROL_FIELDS_MAX_BYTES,
	       "the fields could overflow a datagram");

static bool is_zero(const uint8_t *bytes, size_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

size_t control_write_fields(const struct control *control, uint8_t *to)
{
	uint8_t *cursor = to;

	for (unsigned id = 1; id < ARRAY_COUNT(fields); id++) {
		const uint8_t *value = (const uint8_t *)control + fields[id].offset;
		size_t size = fields[id].form == FORM_TEXT ? strlen((const char *)value)
							   : fields[id].size;

		if (is_zero(value, size))
			continue;
		store16(cursor, id);
		store16(cursor + 2, size);
		memcpy(cursor + FIELD_HEAD_BYTES, value, size);
		cursor += FIELD_HEAD_BYTES + size;
	}
	return cursor - to;
}

static bool read_field(const struct field *field, const uint8_t *from, size_t size,
		       struct control *control)
{
	uint8_t *value = (uint8_t *)control + field->offset;

	if (field->form == FORM_TEXT ? size >= field->size || memchr(from, 0, size)
				     : size != field->size)
		return false;
	memset(value, 0, field->size);
	memcpy(value, from, size);
	return true;
}

bool control_read_fields(const uint8_t *from, size_t size, struct control *control)
{
	while (size >= FIELD_HEAD_BYTES && load16(from) != FIELD_PADDING) {
		unsigned id = load16(from);
		size_t length = load16(from + 2);

		from += FIELD_HEAD_BYTES;
		size -= FIELD_HEAD_BYTES;
		if (length > size ||
		    (id < ARRAY_COUNT(fields) && !read_field(&fields[id], from, length, control)))
			return false;
		from += length;
		size -= length;
	}
	return true;
}

bool control_key_open(struct control_key *key, const struct aead *aead, const uint8_t *secret)
{
	uint8_t id[sizeof(key->id)];

	*key = (struct control_key){ .aead = aead };
	if (secret)
		memcpy(key->secret, secret, SECRET_BYTES);
	if (!derive_bytes(&(struct derivation){ key->secret, "brant 1 key id", "brant", 5 }, id,
			  sizeof(id)))
		return false;
	key->id = MAX(load32(id), 1);
	return true;
}

/* Each datagram has a key of its own, from its salt, so the nonce can always be zero. */
static bool open_datagram_key(const struct control_key *key, const struct control *control,
			      struct aead_key *opened)
{
	return derive_key(&(struct derivation){ key->secret, "brant 1 control", control->salt,
						CONTROL_SALT_BYTES },
			  key->aead, opened);
}

static uint32_t refusal_number(verdict refusal)
{
	uint32_t number = 0;

	while (number < ARRAY_COUNT(refusals) && refusals[number] != refusal)
		number++;
	return number;
}

static void write_head(const struct control *head, uint32_t key_or_refusal, uint8_t *datagram)
{
	store16(datagram, MAGIC);
	datagram[2] = WIRE_VERSION;
	datagram[3] = head->kind;
	store32(datagram + 4, key_or_refusal);
	memcpy(datagram + 8, head->salt, CONTROL_SALT_BYTES);
	store32(datagram + 24, head->other_key_id);
}

size_t control_seal(const struct control_key *key, const struct control *head, const uint8_t *body,
		    size_t size, uint8_t datagram[REMOTING_CONTROL_MAX_BYTES])
{
	struct aead_key datagram_key;

	write_head(head, key->id, datagram);
	if (!open_datagram_key(key, head, &datagram_key))
		return 0;
	key->aead->seal(key->aead, &datagram_key,
			&(struct aead_job){ 0, datagram, CONTROL_HEADER_BYTES, body,
					    datagram + CONTROL_HEADER_BYTES, size });
	key->aead->key_close(&datagram_key);
	return CONTROL_HEADER_BYTES + size + AEAD_TAG_BYTES;
}

size_t control_write(const struct control_key *key, const struct control *control,
		     uint8_t datagram[REMOTING_CONTROL_MAX_BYTES])
{
	uint8_t body[CONTROL_FIELDS_MAX_BYTES] = { 0 };
	size_t size;

	if (control->kind == CONTROL_REFUSAL) {
		write_head(control, refusal_number(control->refusal), datagram);
		return CONTROL_HEADER_BYTES;
	}
	size = control_write_fields(control, body);
	if (control->kind == CONTROL_HELLO)
		size = CONTROL_HELLO_BYTES - CONTROL_HEADER_BYTES - AEAD_TAG_BYTES;
	return control_seal(key, control, body, size, datagram);
}

verdict control_unseal(const struct control_key *key, const uint8_t *datagram, size_t *size,
		       const struct control *head, uint8_t body[CONTROL_FIELDS_MAX_BYTES])
{
	struct aead_key datagram_key;
	bool is_authentic;

	if (*size < CONTROL_HEADER_BYTES + AEAD_TAG_BYTES)
		return REMOTING_MALFORMED;
	if (head->key_id != key->id)
		return REMOTING_WRONG_KEY;
	if (!open_datagram_key(key, head, &datagram_key))
		return REMOTING_NO_ROOM;
	*size -= CONTROL_HEADER_BYTES + AEAD_TAG_BYTES;
	is_authentic = key->aead->unseal(key->aead, &datagram_key,
					 &(struct aead_job){ 0, datagram, CONTROL_HEADER_BYTES,
							     datagram + CONTROL_HEADER_BYTES, body,
							     *size });
	key->aead->key_close(&datagram_key);
	return is_authentic ? ACCEPTED : REMOTING_UNAUTHENTIC;
}

verdict control_read_head(const uint8_t *datagram, size_t size, struct control *head)
{
	*head = (struct control){ 0 };
	if (size < CONTROL_HEADER_BYTES || load16(datagram) != MAGIC)
		return REMOTING_MALFORMED;
	head->kind = datagram[3];
	memcpy(head->salt, datagram + 8, CONTROL_SALT_BYTES);
	if (head->kind == CONTROL_REFUSAL) {
		if (load32(datagram + 4) >= ARRAY_COUNT(refusals))
			return REMOTING_MALFORMED;
		head->refusal = refusals[load32(datagram + 4)];
		return ACCEPTED;
	}
	head->key_id = load32(datagram + 4);
	head->other_key_id = load32(datagram + 24);
	if (datagram[2] != WIRE_VERSION)
		return REMOTING_WRONG_VERSION;
	return size > REMOTING_CONTROL_MAX_BYTES ? REMOTING_OVERSIZED : ACCEPTED;
}

verdict control_read(const struct control_key *key, const uint8_t *datagram, size_t size,
		     struct control *control)
{
	uint8_t body[CONTROL_FIELDS_MAX_BYTES];
	verdict outcome = control_read_head(datagram, size, control);

	if (outcome != ACCEPTED || control->kind == CONTROL_REFUSAL)
		return outcome;
	outcome = control_unseal(key, datagram, &size, control, body);
	/* A later kind need not be made of fields. */
	if (outcome != ACCEPTED || control->kind >= CONTROL_GOSSIP)
		return outcome;
	return control_read_fields(body, size, control) ? ACCEPTED : REMOTING_MALFORMED;
}
