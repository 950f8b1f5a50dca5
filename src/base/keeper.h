/* The process that stands between benchlua and a server that it starts, so that no process of that
 * server outlives benchlua, however benchlua ends. */
#pragma once

/* Runs the command in `argv`, and returns its exit code once all of its processes are gone. SIGTERM
 * ends them. Standard error brings the orders, each ended by a zero byte: the path of the log, then
 * NAME=VALUE for each variable. */
int keeper_main(char **argv);
