#include "lease.h"

#include "database.h"

/* clang-format off */

/* One statement, so that a paused node holds no lock. An update that has waited checks again. */
static const struct statement swap_statement = {
	"swap_lease",
	"WITH changed AS ("
	" UPDATE brant_leases SET stamp = $3, value = $4"
	" WHERE name = $1 AND stamp = $2 AND $3::bigint <> 0 RETURNING stamp, value),"
	"added AS ("
	" INSERT INTO brant_leases (name, stamp, value) SELECT $1, $3, $4 WHERE $2 = 0 AND $3 <> 0"
	" ON CONFLICT DO NOTHING RETURNING stamp, value),"
	"stored AS (TABLE changed UNION ALL TABLE added) "
	"TABLE stored UNION ALL"
	" SELECT stamp, value FROM brant_leases WHERE name = $1 AND NOT EXISTS (TABLE stored)",
	4, false
};

/* clang-format on */

int lease_swap(void *store, const brant_stored *wanted, uint64_t expected,
	       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	const brant_bytes parameters[] = { wanted->id, BIGINT(expected), BIGINT(wanted->sequence),
					   wanted->bytes };
	PGresult *result;
	int rc = database_run(store, &swap_statement, parameters, &result, error);

	if (rc < 0)
		return rc;
	if (PQntuples(result))
		visit(argument, &(brant_stored){ wanted->id, field_number(result, 0, 0),
						 .bytes = field_bytes(result, 0, 1) });
	PQclear(result);
	return 0;
}
