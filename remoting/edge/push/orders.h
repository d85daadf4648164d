/* The messages within the session tier: between couriers, devices, rooms and rosters. */
#ifndef PUSH_ORDERS_H
#define PUSH_ORDERS_H

#endif
