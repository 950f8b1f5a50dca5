/* The sockets of both links. */
#pragma once

/* As socket(), for a connection whose reads are stamped. */
int sockets_open(int family, int type, int protocol);
