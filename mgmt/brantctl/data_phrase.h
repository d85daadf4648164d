/* The words of `data update`, such as "at items orset add tea milk". */
#ifndef MGMT_BRANTCTL_DATA_PHRASE_H
#define MGMT_BRANTCTL_DATA_PHRASE_H

#include <brant/data_types.h>

enum operand {
	OPERAND_NONE,
	OPERAND_AMOUNT,
	OPERAND_VALUE,
	OPERAND_ELEMENTS,
	OPERAND_KEYS,
};

/** Changes that are made once, or once for each operand, which goes into the last of them. */
struct phrase {
	brant_change changes[BRANT_DATA_DEPTH_MAX + 1];
	size_t change_count;
	enum operand operand;
	const brant_bytes *operands;
	size_t operand_count;
};

/** Case, '-' and '_' do not matter. @return 0 if it names none. */
brant_data_type phrase_type(const char *word);
/** The same, with a complaint that lists the types. */
brant_data_type phrase_need_type(const char *word);
/** Whether some type takes this verb. */
bool phrase_is_verb(const char *word);
/** Each word has a NUL after it, and is borrowed. @return false once it has complained. */
bool phrase_read(struct phrase *phrase, brant_data_type type, const brant_bytes *words,
		 size_t count);

#endif
