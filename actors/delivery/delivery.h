/* What the rest of the runtime calls for reliable delivery. Thread: the actor's worker. */
#ifndef ACTORS_DELIVERY_DELIVERY_H
#define ACTORS_DELIVERY_DELIVERY_H

#include "actors/delivery/protocol.h"
#include "actors/persistence/entity.h"

/* inbox.c */

/** Stands in for the handler of a `brant_delivery`. */
void inbox_receive(struct host *host, const brant_msg *msg);
/** Send the delivery being handled to @p parcel's address, for its receiver to confirm. */
int inbox_pass_on(struct host *host, struct parcel parcel);
/** @return 0, -EBADMSG or -ENOBUFS. */
int inbox_apply(struct host *host, struct entity *entity, const struct record *record);
/** Add to the running hook's change the records that rebuild it. */
void inbox_save(struct host *host, struct entity *entity);

/* outbox.c: what is stored */

int outbox_apply(struct host *host, struct entity *entity, const struct record *record);
void outbox_save(struct host *host, struct entity *entity);

/* courier.c: sending, and sending again */

/** Stands in for the handler of a `brant_confirmation` or a `brant_redeliver`. */
void courier_receive_control(struct host *host, const brant_msg *msg);
/** Send what the window allows. The caller holds the sends until the records are durable. */
brant_decide_fn courier_send_new;
/** After a recovery. */
void courier_resume(struct host *host, struct entity *entity);

#endif
