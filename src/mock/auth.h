/* Keys, expiring tokens and signatures, as a gateway would ask for them. */
#pragma once

#include "mock/call.h"

/* Each refuses the call when the options ask for something that it lacks. */
void auth_check_access(Call *call, const Dialect *dialect);
void auth_check_signature(Call *call);

/* POST /auth/token. It takes the API key, if there is one. */
void auth_issue_token(Call *call, Buffer *out);
