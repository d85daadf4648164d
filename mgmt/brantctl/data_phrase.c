#include "mgmt/brantctl/data_phrase.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/util.h"
#include "mgmt/config/text.h"
#include "remoting/cluster/data/types/crdt.h"

#define OF(type) (1U << BRANT_##type)
#define MAPS (OF(ORMAP) | OF(ORMULTIMAP) | OF(LWWMAP) | OF(PNCOUNTERMAP))
#define LIST_BYTES 256

/* The first word of `usage` is the verb. The first form that fits is taken. */
static const struct form {
	const char *usage;
	const char *synonyms;
	unsigned types;
	brant_data_verb verb;
	enum operand operand;
	bool has_key;
	bool negates;
} forms[] = {
	{ "increment [N]", "inc incr add", OF(GCOUNTER) | OF(PNCOUNTER), BRANT_DATA_INCREMENT,
	  .operand = OPERAND_AMOUNT },
	{ "decrement [N]", "dec decr", OF(PNCOUNTER), BRANT_DATA_INCREMENT, OPERAND_AMOUNT,
	  .negates = true },
	{ "increment KEY [N]", "inc incr add", OF(PNCOUNTERMAP), BRANT_DATA_INCREMENT,
	  OPERAND_AMOUNT, .has_key = true },
	{ "decrement KEY [N]", "dec decr", OF(PNCOUNTERMAP), BRANT_DATA_INCREMENT, OPERAND_AMOUNT,
	  .has_key = true, .negates = true },
	{ "add ELEMENT...", "", OF(GSET) | OF(ORSET), BRANT_DATA_ADD, .operand = OPERAND_ELEMENTS },
	{ "remove ELEMENT...", "delete", OF(ORSET), BRANT_DATA_REMOVE,
	  .operand = OPERAND_ELEMENTS },
	{ "add KEY ELEMENT...", "", OF(ORMULTIMAP), BRANT_DATA_ADD, OPERAND_ELEMENTS,
	  .has_key = true },
	{ "remove KEY ELEMENT...", "delete", OF(ORMULTIMAP), BRANT_DATA_REMOVE, OPERAND_ELEMENTS,
	  .has_key = true },
	{ "remove KEY", "delete", OF(ORMULTIMAP), BRANT_DATA_REMOVE_KEY, .has_key = true },
	{ "set VALUE", "put", OF(LWWREGISTER), BRANT_DATA_SET, .operand = OPERAND_VALUE },
	{ "put KEY VALUE", "set", OF(LWWMAP), BRANT_DATA_PUT, OPERAND_VALUE, .has_key = true },
	{ "at KEY TYPE CHANGE", "", OF(ORMAP), BRANT_DATA_AT, .has_key = true },
	{ "remove KEY...", "delete", MAPS & ~OF(ORMULTIMAP), BRANT_DATA_REMOVE_KEY,
	  .operand = OPERAND_KEYS },
	{ "clear", "", MAPS | OF(ORSET), .verb = BRANT_DATA_CLEAR },
	{ "enable", "on true", OF(FLAG), .verb = BRANT_DATA_ENABLE },
};

brant_data_type phrase_type(const char *word)
{
	char name[32] = "";
	size_t size = 0;

	for (; *word && size < sizeof(name) - 1; word++)
		if (*word != '-' && *word != '_')
			name[size++] = *word;
	return crdt_type_named(name);
}

static void list_add(char list[LIST_BYTES], const char *item)
{
	snprintf(list + strlen(list), LIST_BYTES - strlen(list), "%s%s", *list ? ", " : "", item);
}

brant_data_type phrase_need_type(const char *word)
{
	char list[LIST_BYTES] = "";

	if (phrase_type(word))
		return phrase_type(word);
	for (brant_data_type type = BRANT_GCOUNTER; brant_data_type_name(type); type++)
		list_add(list, brant_data_type_name(type));
	text_complain("'%.40s' is no type; the types are %s", word, list);
	return 0;
}

static bool begins_with_word(const char *text, const char *word)
{
	return strcspn(text, " ") == strlen(word) && !strncasecmp(text, word, strlen(word));
}

static bool has_verb(const struct form *form, const char *word)
{
	for (const char *at = form->synonyms; *at; at += strcspn(at, " "), at += *at == ' ')
		if (begins_with_word(at, word))
			return true;
	return begins_with_word(form->usage, word);
}

bool phrase_is_verb(const char *word)
{
	for (const struct form *form = forms; form < forms + ARRAY_COUNT(forms); form++)
		if (has_verb(form, word))
			return true;
	return false;
}

static bool takes(const struct form *form, size_t count)
{
	size_t fixed = 1 + form->has_key;

	if (form->verb == BRANT_DATA_AT)
		return count > fixed;
	if (form->operand == OPERAND_AMOUNT)
		return count == fixed || count == fixed + 1;
	if (form->operand == OPERAND_NONE || form->operand == OPERAND_VALUE)
		return count == fixed + (form->operand == OPERAND_VALUE);
	return count > fixed;
}

static const struct form *find_form(brant_data_type type, const brant_bytes *words, size_t count)
{
	char list[LIST_BYTES] = "";

	for (const struct form *form = forms; form < forms + ARRAY_COUNT(forms); form++) {
		if (!(form->types >> type & 1))
			continue;
		if (count && has_verb(form, words[0].data) && takes(form, count))
			return form;
		list_add(list, form->usage);
	}
	text_complain("the type %s takes: %s", brant_data_type_name(type), list);
	return NULL;
}

static bool read_amount(const struct form *form, const char *text, int64_t *amount)
{
	char *end;

	errno = 0;
	*amount = strtoll(text, &end, 10);
	if (errno || end == text || *end || *amount == INT64_MIN) {
		text_complain("'%.40s' is no amount; write a whole number, up to %" PRId64, text,
			      INT64_MAX);
		return false;
	}
	*amount = form->negates ? -*amount : *amount;
	return true;
}

bool phrase_read(struct phrase *phrase, brant_data_type type, const brant_bytes *words,
		 size_t count)
{
	*phrase = (struct phrase){ 0 };
	while (phrase->change_count < ARRAY_COUNT(phrase->changes)) {
		const struct form *form = find_form(type, words, count);
		brant_change *change = &phrase->changes[phrase->change_count++];

		if (!form)
			return false;
		change->verb = form->verb;
		if (form->has_key)
			change->key = words[1];
		words += 1 + form->has_key;
		count -= 1 + form->has_key;
		if (form->operand == OPERAND_AMOUNT)
			return read_amount(form, count ? words->data : "1", &change->amount);
		if (form->verb != BRANT_DATA_AT) {
			phrase->operand = form->operand;
			phrase->operands = words;
			phrase->operand_count = count;
			return true;
		}
		type = change->type = phrase_need_type(words++->data);
		count--;
		if (!type)
			return false;
	}
	text_complain("at most %d ormaps go inside one another", BRANT_DATA_DEPTH_MAX);
	return false;
}
