/* Plays a job's reply to its client on schedule, with the fault that it drew. */
#pragma once

#include "mock/job.h"

/* Returns true when the reply is under way, and false when the call was refused and the caller is
 * to say so. */
bool playback_start(Call *call, const Protocol *protocol);
